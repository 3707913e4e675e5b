import { call, Refusal, report } from "./api.js";
import { Chart } from "./charts.js";
import { card, h, refresh, table } from "./dom.js";
import { compact, duration, share, usd } from "./format.js";

/**
 * @typedef {object} Candidate
 * @property {string} target
 * @property {string | null} region
 * @property {string | null} instance_type
 * @property {string | null} gpu
 * @property {number} gpus_per_node
 * @property {number} nodes
 * @property {boolean} spot
 * @property {number | null} usd_per_hour
 * @property {number} [hours]
 * @property {number} [usd]
 * @property {number | null} [mfu]
 */

const EXAMPLE = `where: any
nodes: 1..16
model:
  name: llama-3-8b
  global_batch: 256
  tokens: 2B
run: python train.py
`;

/** @param {Candidate} each */
function place({ target, region, spot }) {
  return [target, region].filter(Boolean).join("/") + (spot ? ", spot" : "");
}

/** @param {Candidate} each */
function gpus({ nodes, gpu, gpus_per_node }) {
  return gpu ? `${nodes} × ${gpu}:${gpus_per_node}` : `${nodes} × no GPUs`;
}

/** @param {Candidate[]} candidates */
function points(candidates) {
  return candidates.flatMap((each) => {
    if (!each.hours || each.usd === undefined) return [];
    const note = `${usd(each.usd)} in ${duration(each.hours * 3600)}: ${gpus(each)} on ${place(each)}`;
    return { x: Math.log(each.hours), y: each.usd, note };
  });
}

/** @param {AbortSignal} signal */
export function planPage(signal) {
  const job = h("textarea", {
    rows: 12,
    ariaLabel: "Job file",
    spellcheck: false,
    value: sessionStorage.getItem("job") ?? EXAMPLE,
  });
  const button = h("button", {}, "Plan");
  const remarks = h("div", { role: "status" });
  const chart = new Chart("Cost against time to finish", {
    x: (x) => duration(Math.exp(x) * 3600),
    y: (y) => `$${compact(y)}`,
  });
  const list = h("div", { className: "card" });

  /** @param {string[]} texts @param {string} className */
  const remark = (texts, className) =>
    refresh(remarks, ...texts.map((text) => h("p", { className }, text)));

  async function load() {
    sessionStorage.setItem("job", job.value);
    /** @type {{candidates: Candidate[], frontier: Candidate[], warnings: string[], hint: string | null}} */
    const plan = await call("plans", {
      body: { job: job.value, flags: ["--force", "--top=30"] },
      signal,
    });
    remark(plan.warnings, "warning");
    const frontier = points(plan.frontier);
    chart.draw({ line: frontier, dots: [...frontier, ...points(plan.candidates)] });
    refresh(
      list,
      table(
        plan.candidates,
        {
          Where: place,
          Machine: (each) => each.instance_type ?? "",
          GPUs: gpus,
          "An hour": (each) => usd(each.usd_per_hour),
          MFU: (each) => share(each.mfu),
          Time: (each) => (each.hours ? duration(each.hours * 3600) : ""),
          Cost: (each) => usd(each.usd),
        },
        `No offer will do: ${plan.hint}`,
      ),
    );
  }

  /** @param {unknown} error */
  function fail(error) {
    if (error instanceof Refusal && error.status === 400) remark([error.message], "failed");
    else if (!signal.aborted) report(error);
  }

  button.addEventListener("click", () => load().catch(fail));
  load().catch(fail);
  return [
    h("h1", {}, "Plan"),
    h("div", { className: "grid" }, card("Job file", job, button, remarks), chart.element),
    list,
  ];
}
