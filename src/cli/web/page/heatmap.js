import { card, choice, h, refresh } from "./dom.js";
import { count, percent, size } from "./format.js";

/** @typedef {import("./api.js").Gpu} Gpu */
/** @typedef {{host: string, node: number, sample: import("./api.js").Sample}} Row */

/** Each gives the figure to show, and what it would be at full heat. */
const MEASURES = {
  use: (/** @type {Gpu} */ gpu) => [gpu.use_percent, 100],
  memory: (/** @type {Gpu} */ gpu) => [
    gibibytes(gpu.memory_bytes),
    gibibytes(gpu.memory_total_bytes),
  ],
  power: (/** @type {Gpu} */ gpu) => [gpu.watts, gpu.watt_limit],
  heat: (/** @type {Gpu} */ gpu) => [gpu.celsius, 90],
};

/** @param {number | null} bytes */
function gibibytes(bytes) {
  return bytes === null ? null : bytes / 2 ** 30;
}

/** @param {Gpu} gpu @param {keyof typeof MEASURES} measure */
function cell(gpu, measure) {
  const [figure, full] = MEASURES[measure](gpu);
  const troubles = [
    gpu.throttled_percent ? "throttled" : "",
    gpu.errors ? `${gpu.errors} memory errors` : "",
  ].filter(Boolean);
  const title = [`GPU ${gpu.index}`, ...troubles].join(", ");
  const text = `${count(figure) || "–"}${troubles.length > 0 ? " !" : ""}`;
  const element = h(
    "td",
    { className: troubles.length > 0 ? "heat troubled" : "heat", title, ariaDescription: title },
    text,
  );
  element.style.setProperty("--share", Math.min((figure ?? 0) / (full || Infinity), 1).toFixed(2));
  return element;
}

/** A row for each node, with a cell for each of its GPUs. */
export class HeatMap {
  /** @type {Row[]} */
  #rows = [];
  #measure = choice("What the cells show", {
    use: "GPU use, %",
    memory: "GPU memory, GiB",
    power: "Power, W",
    heat: "Temperature, °C",
  });
  #table = h("div", { className: "scroll", tabIndex: 0 });

  constructor() {
    this.element = card("Nodes", this.#table);
    this.element.prepend(
      h("div", { className: "bar" }, ...this.element.querySelectorAll("h2"), this.#measure),
    );
    this.element.hidden = true;
    this.#measure.addEventListener("change", () => this.draw(this.#rows));
  }

  /** @param {Row[]} rows */
  draw(rows) {
    this.#rows = rows;
    const all = rows.flatMap(({ sample }) => sample.gpus.map((gpu) => gpu.index ?? 0));
    const indexes = [...new Set(all)].sort((a, b) => a - b);
    const measure = /** @type {keyof typeof MEASURES} */ (this.#measure.value);
    this.element.hidden = rows.length === 0;
    this.#measure.hidden = indexes.length === 0;

    const headings = [
      "Node",
      ...indexes.map((index) => `GPU ${index}`),
      "CPU",
      "Memory",
      "Disk free",
      "Network in, /s",
    ];
    const body = rows.map(({ node, host, sample }) =>
      h(
        "tr",
        {},
        h("th", { scope: "row" }, `${node} ${host}`),
        ...indexes.map((index) => {
          const gpu = sample.gpus.find((each) => each.index === index);
          return gpu ? cell(gpu, measure) : h("td");
        }),
        ...[
          percent(sample.cpu_percent),
          size(sample.memory_bytes),
          size(sample.disk_free_bytes),
          size(sample.network_in_bytes_per_second),
        ].map((text) => h("td", {}, text)),
      ),
    );
    const head = h("tr", {}, ...headings.map((text) => h("th", { scope: "col" }, text)));
    refresh(this.#table, h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)));
  }
}
