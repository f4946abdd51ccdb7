// Spending over time, as stacked bars.

import { scale, ticks } from "./axes.js";
import { el, length } from "./dom.js";
import * as format from "./format.js";
import { table } from "./table.js";
import { card, legend, ranking } from "./widgets.js";

const MAX_SERIES = 6;

/** @param {number} at a place in the ranking @returns {string} */
const seriesColor = (at) => format.color(at < MAX_SERIES ? at : -1);

/** @param {string} key a month, a date, or a date and an hour @returns {string} */
function label(key) {
  const [date = "", hour] = key.split(" ");
  const isMonth = date.split("-").length === 2;
  const detail = /** @type {const} */ ({ [isMonth ? "year" : "day"]: "numeric" });
  return hour ?? new Date(date).toLocaleDateString("en-US", { month: "short", timeZone: "UTC", ...detail });
}

/** @param {Bar[]} bars @param {Row[]} rows dearest first @returns {HTMLElement[]} */
export function spendChart(bars, rows) {
  const keys = rows.slice(0, MAX_SERIES).map((row) => row.key);
  const names = keys.map(format.project).concat(rows.length > MAX_SERIES ? ["all others"] : []);
  const stacks = bars.map((bar) => {
    const parts = names.map(() => 0);
    for (const [key, cost] of Object.entries(bar.parts)) {
      const at = keys.includes(key) ? keys.indexOf(key) : MAX_SERIES;
      parts[at] = (parts[at] ?? 0) + cost;
    }
    return { key: bar.key, parts, sum: parts.reduce((sum, part) => sum + part, 0) };
  });
  const { top, rules } = scale(Math.max(...stacks.map((stack) => stack.sum)), (value) =>
    format.usd(value).replace(/\.00$/, ""),
  );
  const columns = stacks.map(({ key, parts, sum }) => {
    const lines = parts.map((part, at) => part > 0 && `${names[at]}: ${format.usd(part)}`).filter(Boolean);
    const text = [`${key}: ${format.usd(sum)}`, ...lines].join("\n");
    return el(
      "div",
      { "data-key": key, title: text, role: "img", "aria-label": text },
      el(
        "span",
        {},
        parts.map(
          (part, at) =>
            part > 0 && el("i", { "style:height": length(part / top), "style:--color": seriesColor(at) }),
        ),
      ),
    );
  });
  const headings = [{ name: "When", isText: true }, ...[...names, "Total"].map((name) => ({ name }))];
  const spent = stacks.filter(({ sum }) => sum > 0);
  const figures = spent.map(({ key, parts, sum }) => ({
    key,
    cells: [key, ...[...parts, sum].map(format.usd)],
  }));
  return [
    el(
      "div.plot",
      {},
      rules,
      el("div.bars", {}, columns),
      ticks(bars.length, (at) => label(bars[at]?.key ?? "")),
    ),
    legend(names.map((name, at) => [name, seriesColor(at)])),
    el(
      "details",
      {},
      el("summary", {}, "As a table"),
      el("div.scroll.tall", { tabindex: 0 }, table(headings, figures)),
    ),
  ];
}

/** The chart's series as a ranking, in its colours. @param {string} name @param {Row[]} rows @param {number} total @param {(row: Row) => string | undefined} href @returns {HTMLElement} */
export function rankedCard(name, rows, total, href) {
  const ranks = rows.map((row, at) => ({
    name: format.project(row.key),
    value: format.cost(row),
    shares: [(row.cost_usd ?? 0) / total],
    color: seriesColor(at),
    href: href(row),
  }));
  return card("third", name, null, ranking(ranks));
}
