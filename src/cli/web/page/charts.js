import { card, h, svg } from "./dom.js";

/** @typedef {{x: number, y: number, note: string}} Point */
/**
 * @typedef {object} Drawing
 * @property {Point[]} line
 * @property {Point[]} [dots]
 * @property {number[]} [marks] Restarts, at which the line breaks.
 * @property {[number, number]} [range] Of y; by default, that of the points.
 */

const WIDTH = 420;
const HEIGHT = 170;
const [LEFT, RIGHT, TOP, BOTTOM] = [46, WIDTH - 10, 12, HEIGHT - 20];

/** Round numbers that enclose the two. @param {number} low @param {number} high */
function ticksBetween(low, high) {
  const span = high - low || Math.abs(high) || 1;
  const power = 10 ** Math.floor(Math.log10(span / 4));
  const step = power * ([1, 2, 2.5, 5].find((factor) => power * factor >= span / 4) ?? 10);
  const first = Math.floor(low / step);
  const length = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

/** @param {number[]} values @param {number} from @param {number} to */
function scale(values, from, to) {
  const low = Math.min(...values);
  const span = Math.max(...values) - low;
  return (/** @type {number} */ value) => from + (to - from) * (span ? (value - low) / span : 0.5);
}

/** A plot whose points can be read with the pointer, or with the arrow keys. */
export class Chart {
  /** @type {(Point & {left: number, top: number})[]} */
  #points = [];
  #chosen = -1;
  #cursor = svg("circle", { class: "cursor", r: 0 });
  #readout = h("output", { className: "readout", ariaLive: "off" });
  #plot;
  #labels;

  /** @param {string} title @param {{x: (x: number) => string, y: (y: number) => string}} labels */
  constructor(title, labels) {
    this.#labels = labels;
    this.#plot = svg("svg", {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": title,
      tabindex: 0,
    });
    this.element = card(title, this.#plot, this.#readout);
    this.element.hidden = true;
    this.#plot.addEventListener("pointermove", (event) => this.#point(event));
    this.#plot.addEventListener("pointerleave", () => this.#choose(-1));
    this.#plot.addEventListener("focus", () => this.#readout.setAttribute("aria-live", "polite"));
    this.#plot.addEventListener("blur", () => this.#readout.setAttribute("aria-live", "off"));
    this.#plot.addEventListener("keydown", ({ key }) => {
      const last = this.#points.length - 1;
      const from = this.#chosen < 0 ? last : this.#chosen;
      if (key === "ArrowLeft") this.#choose(Math.max(from - 1, 0));
      if (key === "ArrowRight") this.#choose(Math.min(from + 1, last));
    });
  }

  /** With no points it is hidden. @param {Drawing} drawing */
  draw({ line, dots = [], marks = [], range }) {
    const all = [...line, ...dots].sort((a, b) => a.x - b.x);
    this.element.hidden = all.length === 0;
    if (all.length === 0) return;
    const xs = all.map((point) => point.x);
    const ys = range ?? all.map((point) => point.y);
    const ticks = ticksBetween(Math.min(...ys), Math.max(...ys));
    const [first, last] = [Math.min(...xs), Math.max(...xs)];
    const left = scale(xs, LEFT, RIGHT);
    const top = scale(ticks, BOTTOM, TOP);

    const path = line.map(({ x, y }, index) => {
      const before = line[index - 1];
      const breaks = !before || marks.some((mark) => before.x < mark && mark <= x);
      return `${breaks ? "M" : "L"}${left(x).toFixed(1)} ${top(y).toFixed(1)}`;
    });
    /** @param {number} x @param {string} anchor */
    const label = (x, anchor) =>
      svg("text", { x: left(x), y: HEIGHT - 4, "text-anchor": anchor }, this.#labels.x(x));
    this.#plot.replaceChildren(
      ...ticks.flatMap((tick) => [
        svg("line", { class: "rule", x1: LEFT, x2: RIGHT, y1: top(tick), y2: top(tick) }),
        svg("text", { x: LEFT - 6, y: top(tick) + 4, "text-anchor": "end" }, this.#labels.y(tick)),
      ]),
      label((first + last) / 2, "middle"),
      ...(first < last ? [label(first, "start"), label(last, "end")] : []),
      ...marks
        .filter((mark) => first <= mark && mark <= last)
        .flatMap((mark, _, shown) => [
          svg("line", { class: "restart", x1: left(mark), x2: left(mark), y1: TOP, y2: BOTTOM }),
          svg(
            "text",
            { x: left(mark), y: TOP - 3, "text-anchor": "middle" },
            shown.length < 5 ? "restart" : "",
          ),
        ]),
      svg("path", { class: "curve", d: path.join("") }),
      ...dots.map(({ x, y }) => svg("circle", { class: "dot", cx: left(x), cy: top(y), r: 3 })),
      this.#cursor,
    );
    this.#points = all.map((point) => ({ ...point, left: left(point.x), top: top(point.y) }));
    this.#choose(this.#chosen);
  }

  /** @param {PointerEvent} event */
  #point({ clientX, clientY }) {
    const box = this.#plot.getBoundingClientRect();
    const [x, y] = [clientX - box.left, clientY - box.top].map(
      (offset) => (offset * WIDTH) / box.width,
    );
    const distances = this.#points.map(({ left, top }) => Math.hypot(left - x, (top - y) / 3));
    this.#choose(distances.indexOf(Math.min(...distances)));
  }

  /** @param {number} index -1 for the last, whichever that is. */
  #choose(index) {
    this.#chosen = Math.min(index, this.#points.length - 1);
    const point = this.#points.at(this.#chosen);
    if (!point) return;
    for (const [name, value] of Object.entries({ cx: point.left, cy: point.top, r: 3 })) {
      this.#cursor.setAttribute(name, `${value}`);
    }
    this.#readout.textContent = point.note;
  }
}
