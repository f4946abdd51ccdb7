// What each call's prompt was made of, with its misses, pauses and compactions.

import { scale, ticks } from "./axes.js";
import { el, length } from "./dom.js";
import * as format from "./format.js";
import { legend } from "./widgets.js";

const SVG = "http://www.w3.org/2000/svg";
export const PAUSE_MS = 300_000;

/** @param {Call} call @returns {boolean} */
export const compacted = (call) =>
  call.miss?.cause === "agent_compacted" ||
  call.decisions.some(
    ({ lever, reason }) =>
      !call.observed && /^(clearing cleared|summaries replaced)/.test(`${lever} ${reason}`),
  );

/** @param {Call[]} calls @param {string[]} sources @param {number} top @returns {SVGElement} */
function areas(calls, sources, top) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${calls.length} ${top}`);
  svg.setAttribute("preserveAspectRatio", "none");
  // Each area reaches down to the axis, and the lower ones are drawn over it.
  for (let source = sources.length - 1; source >= 0; source--) {
    const heights = calls.map((call) =>
      call.makeup.slice(0, source + 1).reduce((sum, tokens) => sum + tokens, 0),
    );
    if (!calls.some((call) => call.makeup[source])) continue;
    const path = document.createElementNS(SVG, "path");
    path.setAttribute("d", `M0 ${top}${heights.map((height) => `V${top - height}h1`).join("")}V${top}z`);
    path.style.setProperty("--color", format.sourceColor(sources[source] ?? ""));
    svg.append(path);
  }
  return svg;
}

/** @param {Call} call @param {number} at @param {number} calls @returns {Child} */
function events(call, at, calls) {
  const left = length((at + 0.5) / calls);
  const wait = call.wait_ms ?? 0;
  return [
    wait >= PAUSE_MS &&
      el("span.pause", { "style:left": length(at / calls), title: `A pause of ${format.duration(wait)}` }),
    compacted(call)
      ? el("b.event.good", { "style:left": left, title: "Compaction" }, "◆")
      : call.miss &&
        el("b.event.bad", { "style:left": left, title: `Cache miss: ${call.miss.description}` }, "▼"),
  ];
}

/**
 * @param {Call[]} calls @param {string[]} sources @param {Call | undefined} chosen
 * @param {(call: Call) => number} numberOf @param {(call: Call) => void} choose @returns {HTMLElement[]}
 */
export function contextChart(calls, sources, chosen, numberOf, choose) {
  const { top, rules } = scale(
    calls.reduce((most, call) => Math.max(most, format.prompt(call)), 0),
    format.compact,
  );
  let current = chosen ? calls.indexOf(chosen) : -1;
  const plot = el(
    "div.plot.context",
    {
      tabindex: 0,
      role: "slider",
      "aria-label": "Choose a call",
      "aria-valuemin": 1,
      "aria-valuemax": calls.length,
      "aria-valuenow": Math.max(current + 1, 1),
    },
    rules,
    areas(calls, sources, top),
    calls.map((call, at) => events(call, at, calls.length)),
    current >= 0 && el("span.cursor", { "style:left": length((current + 0.5) / calls.length) }),
    el(
      "div",
      {},
      ticks(calls.length, (at) => String(calls[at] ? numberOf(calls[at]) : "")),
    ),
  );
  /** @param {number} at */
  const go = (at) => {
    current = Math.max(0, Math.min(calls.length - 1, at));
    const call = calls[current];
    if (call) choose(call);
  };
  plot.onclick = (event) => {
    const box = /** @type {HTMLElement} */ (event.currentTarget).getBoundingClientRect();
    go(Math.floor(((event.clientX - box.left) / box.width) * calls.length));
  };
  plot.onkeydown = (event) => {
    const target = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: calls.length }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    go(target);
  };
  const present = sources.filter((_, at) => calls.some((call) => call.makeup[at]));
  const marks = [
    ["good", "◆", "Compaction"],
    ["bad", "▼", "Cache miss"],
    ["muted", "┊", "Pause"],
  ];
  return [
    plot,
    legend(
      present.map((source) => [format.title(source), format.sourceColor(source)]),
      marks.map(([tone, sign, name]) => el("li", {}, el(`b.${tone}`, {}, sign), name)),
    ),
  ];
}
