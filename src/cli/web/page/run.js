import { call, restartablePoll } from "./api.js";
import { Chart } from "./charts.js";
import { badge, card, choice, h, muted, refresh } from "./dom.js";
import { compact, count, duration, moment, number, percent, share, usd } from "./format.js";
import { HeatMap } from "./heatmap.js";
import { logCard } from "./logs.js";

/** @typedef {import("./api.js").Run} Run */
/** @typedef {import("./api.js").Metrics} Metrics */

const SILENT_AFTER = 120_000;
const RANGES = {
  "": "Whole run",
  "86400s": "Last day",
  "3600s": "Last hour",
  "600s": "Last 10 minutes",
};

/** @param {Run} run @param {Metrics} metrics */
function facts(run, metrics) {
  const total = metrics.total_steps ? ` of ${count(metrics.total_steps)}` : "";
  const all = {
    Step: run.step === null ? "" : count(run.step) + total,
    Loss: metrics.diverged ? "not finite" : number(metrics.loss),
    "Step time": metrics.step_seconds
      ? `${number(Number(metrics.step_seconds.toPrecision(3)))} s`
      : "",
    "Tokens a second": compact(metrics.tokens_per_second),
    MFU: share(metrics.mfu),
    "Running time": duration(run.running_seconds),
    "Time left": duration(metrics.seconds_left),
    Goodput: share(run.goodput),
    Spent: run.usd_per_hour ? usd(run.usd) : "",
    "By the end": run.usd_per_hour ? usd(metrics.projected_usd) : "",
    "An hour": run.usd_per_hour ? usd(run.usd_per_hour) : "",
  };
  return Object.entries(all)
    .filter(([, value]) => value)
    .map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
}

/** @param {import("./api.js").Advice} advice */
function adviceCard({ finding, evidence, remedy, ...stake }) {
  const amount = stake.usd_per_hour
    ? `${usd(stake.usd_per_hour)} an hour`
    : `${share(stake.share)} of the run`;
  return h(
    "section",
    { className: "card advice" },
    h("p", {}, h("strong", {}, `Up to ${amount}: ${finding}`)),
    h("p", {}, muted(`${evidence}. Hint: ${remedy}.`)),
  );
}

/** @param {Run} run */
function failureCard({ failure, message }) {
  const lines = failure?.last_lines.join("\n") ?? "";
  return h(
    "section",
    { className: "card" },
    h("p", { className: failure ? "failed" : "" }, message ?? ""),
    muted(failure?.hint ?? ""),
    h("pre", { hidden: !lines }, lines),
  );
}

/** @param {Run} run */
function timeline(run) {
  const moments = [{ time: run.submitted_at, text: "submitted", warning: false }, ...run.timeline];
  if (run.ended_at) moments.push({ time: run.ended_at, text: run.state, warning: false });
  return moments.map(({ time, text, warning }) =>
    h("p", { className: warning ? "warning" : "" }, muted(moment(time)), ` ${text}`),
  );
}

class Curves {
  loss = new Chart("Loss", { x: moment, y: compact });
  tokens = new Chart("Tokens a second", { x: moment, y: compact });
  steps = new Chart("Steps a second", { x: moment, y: compact });
  gpus = new Chart("GPU use", { x: moment, y: percent });
  cpus = new Chart("CPU use", { x: moment, y: percent });
  element = h(
    "div",
    { className: "grid" },
    ...[this.loss, this.tokens, this.steps, this.gpus, this.cpus].map((chart) => chart.element),
  );

  /** @param {Metrics} metrics @param {number} since */
  draw(metrics, since) {
    const marks = metrics.restarts.map(Date.parse);
    /**
     * @template {{time: string, step?: number}} Item
     * @param {Item[]} items @param {(item: Item) => number | null | undefined} figureOf @param {(y: number) => string} format
     */
    const lineOf = (items, figureOf, format) =>
      items.flatMap((item) => {
        const [x, y] = [Date.parse(item.time), figureOf(item)];
        if (typeof y !== "number" || x < since) return [];
        return {
          x,
          y,
          note: `${format(y)} at ${item.step === undefined ? "" : `step ${count(item.step)}, `}${moment(x)}`,
        };
      });
    /** @param {Chart} chart @param {import("./charts.js").Point[]} line @param {number} least */
    const fromZero = (chart, line, least) =>
      chart.draw({ line, marks, range: [0, Math.max(least, ...line.map(({ y }) => y))] });

    const tokens = lineOf(metrics.steps, (stride) => stride.tokens_per_second, count);
    const steps = lineOf(
      metrics.steps,
      ({ step_seconds }) => (step_seconds ? 1 / step_seconds : null),
      number,
    );
    const gpus = lineOf(metrics.history, (sample) => sample.gpus[0]?.use_percent, percent);
    this.loss.draw({ line: lineOf(metrics.steps, (stride) => stride.loss, number), marks });
    fromZero(this.tokens, tokens, 0);
    fromZero(this.steps, tokens.length > 0 ? [] : steps, 0);
    fromZero(this.gpus, gpus, 100);
    fromZero(
      this.cpus,
      gpus.length > 0 ? [] : lineOf(metrics.history, (sample) => sample.cpu_percent, percent),
      100,
    );
  }
}

/** A button that asks first. @param {string} id @param {() => void} then */
function canceller(id, then) {
  const keep = h("button", { autofocus: true }, "Keep it");
  const confirm = h("button", { className: "failed" }, "Cancel it");
  const problem = h("p", { className: "failed", role: "status" });
  const dialog = h(
    "dialog",
    {},
    h("h2", {}, "Stop this run, and give up its machines?"),
    h("div", { className: "bar" }, keep, confirm),
    problem,
  );
  const button = h("button", { className: "failed", hidden: true }, "Cancel run");
  button.addEventListener("click", () => dialog.showModal());
  keep.addEventListener("click", () => dialog.close());
  confirm.addEventListener("click", () => {
    call(`runs/${id}/cancel`, { body: {} }).then(
      () => {
        dialog.close();
        then();
      },
      (error) => problem.replaceChildren(`It was not cancelled: ${error.message}`),
    );
  });
  return { button, dialog };
}

/** @param {string} id As it stands in a path. @param {(run: Run) => boolean} mayCancel @param {AbortSignal} signal */
export function runPage(id, mayCancel, signal) {
  const title = h("div", { className: "bar" });
  const range = choice("Time range", RANGES);
  const figures = h("dl", { className: "facts card" });
  const notices = h("div", { className: "grid" });
  const curves = new Curves();
  const heatMap = new HeatMap();
  const moments = h("div", { className: "scroll", tabIndex: 0 });
  const cancel = canceller(id, () => restart());

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const query = { since: range.value };
    /** @type {Run} */
    const run = await call(`runs/${id}`, { signal });
    /** @type {Metrics} */
    const metrics = await call(`runs/${id}/metrics`, { query, signal });
    const isLive = !run.ended_at || run.kept_until !== null;
    document.title = `${run.name} (${run.state}) · Muster`;
    refresh(
      title,
      h("h1", {}, run.name ?? run.id),
      badge(run.state),
      muted([run.id, run.user, run.where].filter(Boolean).join(" · ")),
    );
    refresh(figures, ...facts(run, metrics));
    refresh(
      notices,
      ...(run.message && run.state !== "cancelled" ? [failureCard(run)] : []),
      ...metrics.advice.map(adviceCard),
    );
    refresh(moments, ...timeline(run));
    curves.draw(metrics, range.value ? Date.now() - 1000 * Number.parseInt(range.value, 10) : 0);
    heatMap.draw(
      metrics.nodes.flatMap(({ node, host, latest, mean }) => {
        const sample = run.ended_at ? (mean ?? latest) : latest;
        if (!sample) return [];
        const isSilent = !run.ended_at && Date.now() - Date.parse(sample.time) > SILENT_AFTER;
        return { node, host: isSilent ? `${host} (silent)` : host, sample };
      }),
    );
    cancel.button.hidden = !isLive || !mayCancel(run);
    return isLive;
  }

  const restart = restartablePoll(() => load, 2000, signal);
  range.addEventListener("change", restart);
  return [
    h("div", { className: "bar" }, title, range, cancel.button, cancel.dialog),
    figures,
    notices,
    curves.element,
    heatMap.element,
    logCard(id, signal),
    card("Timeline", moments),
  ];
}
