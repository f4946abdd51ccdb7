// Numbers, times and names as people read them.

/** The ledger's time zone, which is the browser's until the proxy has told. @type {{zone?: string}} */
export const clock = {};

/** Small amounts keep enough digits never to read as zero. @param {number | null} amount @returns {string} */
export function usd(amount) {
  if (amount === null) return "unpriced";
  const size = Math.abs(amount);
  const digits =
    size > 0 && size < 0.01
      ? { maximumSignificantDigits: 2 }
      : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return `${amount < 0 ? "−" : ""}$${size.toLocaleString("en-US", digits)}`;
}

/** With "~" if partly estimated and "+" if partly unknown. @param {Totals} totals @returns {string} */
export function cost(totals) {
  if (totals.cost_usd === null) return usd(null);
  return `${totals.estimated_requests ? "~" : ""}${usd(totals.cost_usd)}${totals.unpriced_requests ? "+" : ""}`;
}

/** @param {number} number @returns {string} */
export const count = (number) => number.toLocaleString("en-US");

/** @param {number} number @returns {string} */
export const compact = (number) =>
  number.toLocaleString("en-US", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} number @param {string} noun @returns {string} */
export const counted = (number, noun) =>
  `${count(number)} ${noun}${number === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

/** @param {number} part @param {number | null} whole @returns {string} */
export const percent = (part, whole) =>
  whole ? `${((100 * part) / whole).toFixed(1).replace("-", "−")}%` : "–";

/** @param {Totals | Call} usage @returns {number} */
export const prompt = (usage) => usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;

/** With the year, unless it is this one. @param {number} at @returns {string} */
export const moment = (at) =>
  new Date(at).toLocaleString("en-US", {
    year: new Date(at).getFullYear() === new Date().getFullYear() ? undefined : "numeric",
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
    timeZone: clock.zone,
  });

/** @param {number} at @returns {string} */
export const timeOfDay = (at) => new Date(at).toLocaleTimeString("en-GB", { timeZone: clock.zone });

/** @param {number} ms @returns {string} */
export function duration(ms) {
  if (ms < 90_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 5_400_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

/** @param {string} name @returns {string} */
export const project = (name) => name || "(unattributed)";

/** "tool_results" becomes "Tool results". @param {string} key @returns {string} */
export const title = (key) =>
  key === "look_backs" ? "Look-backs" : key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");

const SOURCES = [
  "tool_results",
  "system_prompt",
  "tool_arguments",
  "tool_definitions",
  "answers",
  "instruction_files",
  "user_text",
  "skills",
  "images",
  "thinking",
  "retrieved_code",
  "bursar",
];

/** @param {number} index @returns {string} */
export const color = (index) => (index >= 0 && index < 12 ? `var(--c${index})` : "var(--rest)");

/** @param {string} source @returns {string} */
export const sourceColor = (source) => color(SOURCES.indexOf(source));
