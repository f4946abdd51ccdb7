// The rules and labels around a chart.

import { el, length } from "./dom.js";

/**
 * Round steps up to a little past `most`.
 * @param {number} most @param {(value: number) => string} label @returns {{top: number, rules: HTMLElement[]}}
 */
export function scale(most, label) {
  const rough = (most || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((factor) => factor * power >= rough) ?? 10);
  const steps = Math.ceil((most || 1) / step);
  const rules = Array.from({ length: steps + 1 }, (_, at) =>
    el("div.rule", { "style:bottom": length(at / steps) }, el("span", {}, label(at * step))),
  );
  return { top: steps * step, rules };
}

/** Labels under a few of so many columns. @param {number} columns @param {(at: number) => string} label @returns {HTMLElement[]} */
export function ticks(columns, label) {
  const every = Math.ceil(columns / 8);
  const places = Array.from({ length: columns }, (_, at) => at).filter(
    (at) => at % every === Math.floor(every / 2),
  );
  return places.map((at) => el("span.tick", { "style:left": length((at + 0.5) / columns) }, label(at)));
}
