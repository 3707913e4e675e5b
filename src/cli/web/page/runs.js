import { call, restartablePoll } from "./api.js";
import { badge, choice, h, onTyped, refresh, table } from "./dom.js";
import { age, count, duration, usd } from "./format.js";

/** @typedef {import("./api.js").Run} Run */

/** @type {Record<string, (run: Run) => import("./dom.js").Child>} */
const COLUMNS = {
  Name: (run) => h("a", { href: `#/runs/${encodeURIComponent(run.id)}` }, run.name ?? run.id),
  Id: (run) => run.id,
  User: (run) => run.user ?? "",
  State: (run) => badge(run.state),
  Where: (run) => run.where,
  Nodes: (run) => count(run.nodes),
  Age: (run) => age(run.submitted_at),
  Time: (run) => duration(run.running_seconds),
  Step: (run) => count(run.step),
  Cost: (run) => (run.usd ? usd(run.usd) : ""),
  Status: (run) => (run.state === "cancelled" ? "" : (run.message ?? "")),
};

/** One page of runs at a time, so that their number does not matter. @param {AbortSignal} signal */
export function runsPage(signal) {
  const search = h("input", {
    type: "search",
    placeholder: "Name or id",
    ariaLabel: "Search runs",
  });
  const live = choice("Which runs", { false: "All runs", true: "Live runs" });
  const list = h("div", { className: "card" });
  const newer = h("button", { disabled: true }, "Newer");
  const older = h("button", { disabled: true }, "Older");
  /** Where each page before this one ended. @type {string[]} */
  const trail = [];
  let next = "";

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const query = { search: search.value.trim(), live: live.value, before: trail.at(-1) ?? "" };
    /** @type {{runs: Run[], next: string | null}} */
    const page = await call("runs", { query, signal });
    next = page.next ?? "";
    older.disabled = !next;
    newer.disabled = trail.length === 0;
    const focused = list.querySelector("a:focus")?.getAttribute("href");
    refresh(list, table(page.runs, COLUMNS, "No runs. `muster run job.yaml` starts one."));
    // A new run moves every row down.
    [...list.querySelectorAll("a")]
      .find((link) => link.hash === focused)
      ?.focus({ preventScroll: true });
    return true;
  }

  const restart = restartablePoll(() => load, 2000, signal);
  const fromTheTop = () => {
    trail.length = 0;
    restart();
  };
  onTyped(search, fromTheTop);
  live.addEventListener("change", fromTheTop);
  older.addEventListener("click", () => {
    if (next !== trail.at(-1)) trail.push(next);
    restart();
  });
  newer.addEventListener("click", () => {
    trail.pop();
    restart();
  });
  return [h("div", { className: "bar" }, h("h1", {}, "Runs"), live, search, newer, older), list];
}
