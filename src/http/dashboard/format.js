// Numbers and times, in the reader's locale. A value that was never measured is a dash.

/** @param {Intl.NumberFormatOptions} options @returns {(value: number | null) => string} */
function formatter(options) {
  const format = new Intl.NumberFormat(undefined, options);
  return (value) => (value === null ? "–" : format.format(value));
}

export const whole = formatter({ maximumFractionDigits: 0 });
export const brief = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const score = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const percent = formatter({ style: "percent", maximumFractionDigits: 1 });
export const dollars = formatter({ style: "currency", currency: "USD" });
export const rough = formatter({ maximumSignificantDigits: 2 });

/** @param {number | null} ms */
export const duration = (ms) =>
  ms === null ? "–" : ms >= 1000 ? `${rough(ms / 1000)} s` : `${rough(ms)} ms`;

/** @param {number} part @param {number} total */
export const ratio = (part, total) => (total ? part / total : null);

/** @param {number} count @param {string} one @param {string} many */
export const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;

/** The time of day, with the date unless that is today. @param {number} seconds since 1970 */
export function moment(seconds, withSeconds = false) {
  const date = new Date(seconds * 1000);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, {
    ...(today ? {} : { month: "short", day: "numeric" }),
    hour: "numeric",
    minute: "2-digit",
    ...(withSeconds ? { second: "2-digit" } : {}),
  });
}

let serverLead = 0;

/** Ages go by the server's clock, which made the dates. @param {number} seconds since 1970 */
export const setServerTime = (seconds) => (serverLead = seconds - Date.now() / 1000);

/** @param {string} date in ISO 8601 */
export const secondsOf = (date) => Date.parse(date) / 1000;

/** @param {number} seconds since 1970 */
export function ago(seconds) {
  const age = Math.max(Date.now() / 1000 + serverLead - seconds, 0);
  if (age < 60) return `${Math.floor(age)} s ago`;
  if (age < 3600) return `${Math.floor(age / 60)} min ago`;
  return age < 2 * 86400 ? `${Math.floor(age / 3600)} h ago` : `${Math.floor(age / 86400)} days ago`;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
