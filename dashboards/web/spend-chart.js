// Spending over time, as stacked bars.

import { scale, ticks } from "./axes.js";
import { el, length } from "./dom.js";
import * as format from "./format.js";
import { legend } from "./widgets.js";

const MAX_SERIES = 6;

/** @param {string} key a date, or a date and an hour @returns {string} */
const label = (key) =>
  key.slice(11) ||
  new Date(key).toLocaleDateString("en-US", { month: "short", day: "numeric", timeZone: "UTC" });

/** @param {Bar[]} bars @param {"projects" | "models"} by @param {Row[]} rows dearest first @returns {HTMLElement[]} */
export function spendChart(bars, by, rows) {
  const keys = rows.slice(0, MAX_SERIES).map((row) => row.key);
  const names = keys.map(format.project).concat(rows.length > MAX_SERIES ? ["all others"] : []);
  /** @param {number} at */
  const color = (at) => format.color(at < MAX_SERIES ? at : -1);
  const stacks = bars.map((bar) => {
    const parts = names.map(() => 0);
    for (const [key, cost] of Object.entries(bar[by])) {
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
      { title: text, role: "img", "aria-label": text },
      el(
        "span",
        {},
        parts.map(
          (part, at) =>
            part > 0 && el("i", { "style:height": length(part / top), "style:--color": color(at) }),
        ),
      ),
    );
  });
  return [
    el(
      "div.plot",
      {},
      rules,
      el("div.bars", {}, columns),
      ticks(bars.length, (at) => label(bars[at]?.key ?? "")),
    ),
    legend(names.map((name, at) => [name, color(at)])),
  ];
}
