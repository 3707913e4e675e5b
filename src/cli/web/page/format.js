// Figures as people read them. One that is not known is empty text.

/** @typedef {import("./api.js").Figure | undefined} Figure */

/** @param {Intl.NumberFormatOptions} options */
function formatter(options) {
  const { format } = new Intl.NumberFormat("en-US", options);
  return (/** @type {Figure} */ figure) =>
    figure === null || figure === undefined ? "" : format(figure);
}

export const count = formatter({ maximumFractionDigits: 0 });
export const number = formatter({ maximumSignificantDigits: 4 });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 4 });
export const usd = formatter({ style: "currency", currency: "USD" });
export const share = formatter({ style: "percent" });
export const percent = formatter({ style: "unit", unit: "percent", maximumFractionDigits: 0 });

/** @param {Figure} bytes */
export function size(bytes) {
  if (bytes === null || bytes === undefined) return "";
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(amount < 10 && power > 0 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** The two largest units. @param {Figure} seconds */
export function duration(seconds) {
  if (seconds === null || seconds === undefined) return "";
  const whole = Math.max(Math.round(seconds), 0);
  /** @param {number} large @param {string} name @param {number} small @param {string} smallName */
  const inUnits = (large, name, small, smallName) =>
    `${Math.floor(whole / large)}${name}${`${Math.floor((whole % large) / small)}`.padStart(2, "0")}${smallName}`;
  if (whole >= 86400) return inUnits(86400, "d", 3600, "h");
  if (whole >= 3600) return inUnits(3600, "h", 60, "m");
  return whole >= 60 ? inUnits(60, "m", 1, "s") : `${whole}s`;
}

/** @param {string} time */
export function age(time) {
  return duration((Date.now() - Date.parse(time)) / 1000);
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndTime = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

/** With its date, unless that is today's. @param {string | number} time */
export function moment(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}
