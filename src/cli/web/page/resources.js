import { call, poll } from "./api.js";
import { h, refresh, table } from "./dom.js";
import { age, count, usd } from "./format.js";

/**
 * @typedef {object} Resource
 * @property {string} kind
 * @property {string} name
 * @property {string | null} where
 * @property {string} state
 * @property {number | null} machines
 * @property {string} since
 * @property {{idle: number, full: number} | null} usd_per_hour
 * @property {boolean} billed_by_use
 * @property {Record<string, string>} outputs
 */

/** @param {Resource} resource */
function price({ usd_per_hour: rate, billed_by_use: isMetered }) {
  if (!rate) return "unknown";
  if (isMetered && rate.full === 0) return "by use";
  return rate.idle === rate.full ? usd(rate.idle) : `${usd(rate.idle)} to ${usd(rate.full)}`;
}

/** @param {Resource[]} resources */
export function resourceTable(resources) {
  return table(
    resources,
    {
      Kind: (each) => each.kind,
      Name: (each) => each.name,
      Where: (each) => each.where ?? "",
      State: (each) => each.state,
      Machines: (each) => count(each.machines),
      Age: (each) => age(each.since),
      "An hour": price,
      Address: (each) => each.outputs.url ?? each.outputs.uri ?? "",
    },
    "Nothing has been applied.",
  );
}

/** @param {AbortSignal} signal */
export function resourcesPage(signal) {
  const list = h("div", { className: "card" });
  const load = async () => {
    refresh(list, resourceTable((await call("resources", { signal })).resources));
    return true;
  };
  poll(load, 5000, signal);
  return [h("h1", {}, "Pools and services"), list];
}
