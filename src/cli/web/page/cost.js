import { call, restartablePoll } from "./api.js";
import { card, choice, h, refresh, table } from "./dom.js";
import { count, number, usd } from "./format.js";
import { resourceTable } from "./resources.js";

/** @typedef {{key: string | null, name: string | null, runs: number, node_hours: number, known_usd: number, unpriced_node_hours: number}} Row */

const MOST_ROWS = 200;

/** @param {AbortSignal} signal */
export function costPage(signal) {
  const by = choice("Group", { target: "By target", run: "By run", month: "By month" });
  const since = choice("Period", { "": "This month", "7d": "Last 7 days", "365d": "Last year" });
  const total = h("h2");
  const list = h("div");
  const standing = h("div");

  /** @param {AbortSignal} signal */
  async function load(signal) {
    /** @type {{rows: Row[], total: Row, resources: import("./resources.js").Resource[]}} */
    const ledger = await call("cost", { query: { by: by.value, since: since.value }, signal });
    const rows =
      by.value === "run" ? ledger.rows.toSorted((a, b) => b.known_usd - a.known_usd) : ledger.rows;
    const cut = rows.length > MOST_ROWS ? `; the dearest ${MOST_ROWS} are listed` : "";
    total.textContent = `${usd(ledger.total.known_usd)} for ${count(ledger.total.runs)} ${ledger.total.runs === 1 ? "run" : "runs"}${cut}`;
    refresh(
      list,
      table(rows.slice(0, MOST_ROWS), {
        For: ({ key, name }) =>
          name ? h("a", { href: `#/runs/${encodeURIComponent(key ?? "")}` }, name) : (key ?? ""),
        Runs: (row) => count(row.runs),
        "Node hours": (row) => number(row.node_hours),
        Cost: (row) => usd(row.known_usd),
        "Hours with no price": (row) =>
          row.unpriced_node_hours ? number(row.unpriced_node_hours) : "",
      }),
    );
    refresh(standing, resourceTable(ledger.resources));
    return true;
  }

  const restart = restartablePoll(() => load, 60_000, signal);
  by.addEventListener("change", restart);
  since.addEventListener("change", restart);
  return [
    h("div", { className: "bar" }, h("h1", {}, "Cost"), by, since),
    h("section", { className: "card" }, total, list),
    card("Not in that total: what bills until it is destroyed", standing),
  ];
}
