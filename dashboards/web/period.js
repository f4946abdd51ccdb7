// The span of time that a page covers. Its ends are written as for `bursar report`.

import { el } from "./dom.js";
import * as format from "./format.js";
import { changed } from "./route.js";
import * as ui from "./widgets.js";

/** A browser reports a year as soon as its first digit is typed. */
const WHOLE_DATE = /^2\d{3}-\d\d-\d\d$/;

/** @param {URLSearchParams} query @param {string} usual where it begins unless the address says @returns {Period} */
export const periodIn = (query, usual) => ({ since: query.get("since") ?? usual, until: query.get("until") });

/** @param {Period} period @returns {HTMLElement} */
export function periodChoice(period) {
  const presets = ui.choices(
    "since",
    period.until === null ? period.since : "",
    [
      ["today", "Today"],
      ["7d", "7 days"],
      ["30d", "30 days"],
      ["all", "All"],
    ],
    { until: null },
  );
  return el("div.period", {}, presets, dateField("From", "since", period), dateField("To", "until", period));
}

/** @param {string} name @param {keyof Period} end @param {Period} period @returns {HTMLElement} */
function dateField(name, end, period) {
  const field = el("input", { type: "date", value: WHOLE_DATE.test(period[end] ?? "") ? period[end] : "" });
  field.onchange = (event) => {
    const date = /** @type {HTMLInputElement} */ (event.currentTarget).value;
    if (date !== "" && !WHOLE_DATE.test(date)) return;
    location.replace(changed({ ...withEnd(period, end, date), page: null }));
  };
  return el("label.muted", {}, `${name} `, field);
}

/** The other end is opened if it would not fit. @param {Period} period @param {keyof Period} end @param {string} date @returns {Period} */
function withEnd({ since, until }, end, date) {
  if (end === "since") return { since: date || "all", until: until !== null && until >= date ? until : null };
  if (date === "") return { since, until: null };
  return { since: WHOLE_DATE.test(since) && since <= date ? since : "all", until: date };
}

/** The span in words, and the command that reports the same. @param {Span} span @param {Period} period @param {string} command @returns {Child} */
export function spanText(span, { since, until }, command = "bursar report") {
  const from = span.since_ms === null ? "the first call" : format.moment(span.since_ms);
  const to = span.until_ms === null ? "now" : format.moment(span.until_ms - 1);
  const flags = [since !== "all" && `--since ${since}`, until !== null && `--until ${until}`].filter(Boolean);
  return [`From ${from} to ${to}, as in `, ui.code([command, ...flags].join(" "))];
}
