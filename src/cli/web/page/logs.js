import { call, restartablePoll } from "./api.js";
import { h, onTyped } from "./dom.js";

/** @typedef {{node: number, rank: number | null, source: string, attempt: number, text: string, partial: boolean}} Line */

const MOST_LINES = 2000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it is to find.
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

/** As a terminal would leave it, after a progress bar's redrawing. @param {string} text */
function shown(text) {
  const states = text.replace(ESCAPES, "").split("\r");
  return states.findLast((state) => state !== "") ?? " ";
}

/**
 * Gives a step of polling, which adds the next lines to `box`.
 * @param {string} id @param {HTMLElement} box @param {Record<string, string>} filter
 */
function follower(id, box, filter) {
  /** @type {Map<string, {row: HTMLElement, text: string}>} */
  const unfinished = new Map();
  let cursor = "";

  /** @param {Line} line */
  function add(line) {
    const process = `${line.node} ${line.rank} ${line.attempt}`;
    const { row, text } = unfinished.get(process) ?? { row: box.appendChild(h("div")), text: "" };
    const whole = text + line.text;
    row.dataset.source = `${line.rank ?? line.source}`;
    row.textContent = shown(whole);
    unfinished.delete(process);
    if (line.partial && !filter.search)
      unfinished.set(process, { row, text: whole.slice(-10_000) });
  }

  return async (/** @type {AbortSignal} */ signal) => {
    const query = { ...filter, cursor, tail: `${MOST_LINES}`, wait: cursor ? "20" : "0" };
    /** @type {{lines: Line[], cursor: string, ended: boolean}} */
    const page = await call(`runs/${id}/logs`, { query, signal });
    const isAtEnd = !cursor || box.scrollHeight - box.scrollTop - box.clientHeight < 20;
    if (!cursor) {
      box.replaceChildren();
      unfinished.clear();
    }
    cursor = page.cursor;
    for (const line of page.lines.slice(-MOST_LINES)) add(line);
    while (box.childElementCount > MOST_LINES) box.firstElementChild?.remove();
    if (isAtEnd) box.scrollTop = box.scrollHeight;
    return !page.ended;
  };
}

/** The run's output as it comes. A search is of the whole log. @param {string} id @param {AbortSignal} signal */
export function logCard(id, signal) {
  const search = h("input", {
    type: "search",
    placeholder: "Search the log",
    ariaLabel: "Search the log",
  });
  const rank = h("input", {
    inputMode: "numeric",
    placeholder: "Rank",
    ariaLabel: "Rank",
    size: 5,
  });
  const box = h("pre", { className: "log", tabIndex: 0, ariaLabel: "Log" });
  const restart = restartablePoll(
    () => follower(id, box, { search: search.value, rank: rank.value.trim() }),
    300,
    signal,
  );
  onTyped(search, restart);
  onTyped(rank, restart);
  return h(
    "section",
    { className: "card" },
    h("div", { className: "bar" }, h("h2", {}, "Log"), rank, search),
    box,
  );
}
