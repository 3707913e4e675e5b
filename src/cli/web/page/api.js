// The server's API, as schema/openapi.json describes it. Only the keys that the page reads are typed.

/** @typedef {number | null} Figure */
/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string | null} name
 * @property {string} state
 * @property {string | null} user
 * @property {string} where
 * @property {number} nodes
 * @property {string | null} message
 * @property {Figure} usd
 * @property {Figure} usd_per_hour
 * @property {Figure} step
 * @property {Figure} goodput
 * @property {number} running_seconds
 * @property {string} submitted_at
 * @property {string | null} ended_at
 * @property {string | null} kept_until
 * @property {{last_lines: string[], hint: string | null} | null} failure
 * @property {{time: string, text: string, warning: boolean}[]} timeline
 */
/** @typedef {Record<string, Figure>} Gpu */
/**
 * @typedef {object} Sample
 * @property {string} time
 * @property {Figure} cpu_percent
 * @property {Figure} memory_bytes
 * @property {Figure} disk_free_bytes
 * @property {Figure} network_in_bytes_per_second
 * @property {Gpu[]} gpus
 */
/** @typedef {{node: number, host: string, latest: Sample | null, mean: Sample | null}} NodeMetrics */
/** @typedef {{time: string, step: number, loss: Figure, step_seconds: Figure, tokens_per_second: Figure}} Stride */
/** @typedef {{finding: string, evidence: string, remedy: string, share: number, usd_per_hour: Figure, usd: Figure}} Advice */
/**
 * @typedef {object} Metrics
 * @property {Figure} total_steps
 * @property {Figure} loss
 * @property {boolean} diverged
 * @property {Figure} step_seconds
 * @property {Figure} tokens_per_second
 * @property {Figure} mfu
 * @property {Figure} seconds_left
 * @property {Figure} projected_usd
 * @property {Advice[]} advice
 * @property {NodeMetrics[]} nodes
 * @property {string[]} restarts
 * @property {Stride[]} steps
 * @property {Sample[]} history
 */

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** It is kept for this tab alone. @param {string} token */
export function useToken(token) {
  sessionStorage.setItem("token", token.trim());
}

/**
 * A POST if there is a `body`. The caller says what type the reply has.
 * @param {string} path
 * @param {{query?: Record<string, string>, body?: object, signal?: AbortSignal}} options
 */
export async function call(path, { query = {}, body, signal } = {}) {
  const response = await fetch(`api/v1/${path}?${new URLSearchParams(query)}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${sessionStorage.getItem("token") ?? ""}` },
    body: body && JSON.stringify(body),
    signal,
  });
  if (response.ok) return response.json();
  const { error } = await response
    .json()
    .catch(() => ({ error: { message: response.statusText } }));
  const place = error.line ? `Line ${error.line}: ` : "";
  throw new Refusal(
    response.status,
    place + [error.message, error.hint].filter(Boolean).join("; "),
  );
}

/** Tells the page of a failure or, with null, that all is well again. @param {unknown} error */
export function report(error) {
  dispatchEvent(new CustomEvent("trouble", { detail: error }));
}

/**
 * Repeats `work` while the tab can be seen, until `signal` or until it gives false.
 * @param {(signal: AbortSignal) => Promise<boolean | undefined>} work
 * @param {number} pause In milliseconds.
 * @param {AbortSignal} signal
 */
export async function poll(work, pause, signal) {
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    let wait = document.hidden && !isFirst ? 500 : pause;
    try {
      if (isFirst || !document.hidden) {
        const goesOn = await work(signal);
        report(null);
        if (goesOn === false) return;
      }
    } catch (error) {
      if (!signal.aborted) report(error);
      wait = Math.max(pause, 2000);
    }
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

/**
 * Starts to poll, and gives a function that starts anew, as when a filter has changed.
 * @param {() => (signal: AbortSignal) => Promise<boolean | undefined>} makeWork
 * @param {number} pause
 * @param {AbortSignal} signal
 */
export function restartablePoll(makeWork, pause, signal) {
  let current = new AbortController();
  const restart = () => {
    current.abort();
    current = new AbortController();
    poll(makeWork(), pause, AbortSignal.any([signal, current.signal]));
  };
  restart();
  return restart;
}
