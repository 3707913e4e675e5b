// Strings only ever become text nodes here, so no name or log line can be taken for markup.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {NoInfer<Partial<HTMLElementTagNameMap[Tag]>>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return h("section", { className: "card" }, h("h2", {}, title), ...children);
}

/** @param {string} text */
export function muted(text) {
  return h("span", { className: "muted" }, text);
}

/** @param {string} state */
export function badge(state) {
  return h("span", { className: `state ${state}` }, state);
}

/** @param {string} label @param {Record<string, string>} options By value. */
export function choice(label, options) {
  const items = Object.entries(options).map(([value, text]) => h("option", { value }, text));
  return h("select", { ariaLabel: label }, ...items);
}

/**
 * Calls `then` once the user has paused in typing.
 * @param {HTMLInputElement} input @param {() => void} then
 */
export function onTyped(input, then) {
  let timer = 0;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(then, 150);
  });
}

/**
 * A column that is empty in every row is left out.
 * @template Item
 * @param {Item[]} items
 * @param {Record<string, (item: Item) => Child>} columns By heading.
 * @param {string} otherwise What to say if there are no items.
 */
export function table(items, columns, otherwise = "") {
  if (items.length === 0) return muted(otherwise);
  const filled = Object.entries(columns)
    .map(([heading, cellOf]) => ({ heading, cells: items.map(cellOf) }))
    .filter(({ cells }) => cells.some((cell) => cell !== ""));
  const headings = filled.map(({ heading }) => h("th", { scope: "col" }, heading));
  const rows = items.map((_, row) =>
    h("tr", {}, ...filled.map(({ cells }) => h("td", {}, cells[row] ?? ""))),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, ...headings)), h("tbody", {}, ...rows));
}

/**
 * Gives `parent` these children, and touches only the nodes that differ. So the focus, a selection
 * and a scroll position outlast a refresh. It is for nodes that have no listeners.
 * @param {Node} parent @param {Node[]} children
 */
export function refresh(parent, ...children) {
  for (const extra of [...parent.childNodes].slice(children.length)) extra.remove();
  children.forEach((next, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.appendChild(next);
    else if (old.cloneNode().isEqualNode(next.cloneNode())) refresh(old, ...next.childNodes);
    else old.replaceWith(next);
  });
}
