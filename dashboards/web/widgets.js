// The parts that several pages share.

import { el, length } from "./dom.js";
import * as format from "./format.js";
import { changed } from "./route.js";

/** A longer one scrolls. */
const SHORT_RANKING = 12;

/** @param {string} size "", "half" or "third" @param {string} name @param {Child} aside @param {...Child} children @returns {HTMLElement} */
export const card = (size, name, aside, ...children) =>
  el(
    `section.card.${size}`,
    { "aria-label": name, "data-key": name },
    el("div.heading", {}, el("h2", {}, name), aside),
    children,
  );

/** Makes it the same part of the page from one update to the next, whatever its name. @param {string} key @param {HTMLElement} element @returns {HTMLElement} */
export function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

/** @param {string} name @param {Child} detail @param {Child} aside @returns {HTMLElement} */
export const heading = (name, detail, aside) =>
  el("div.heading", {}, el("div", {}, el("h1", {}, name), el("p.muted", {}, detail)), aside);

/** @param {...Child} text @returns {HTMLElement} */
export const muted = (...text) => el("p.muted", {}, text);

/** @param {string} command @returns {HTMLElement} */
export const code = (command) => el("code", {}, command);

/** @param {string} text @param {string} tone "", "good", "bad" or "would" @returns {HTMLElement} */
export const tag = (text, tone = "") => el(`span.tag.${tone}`, {}, text);

/** The way out of one project. @param {string | null} project @returns {Child} */
export const allProjects = (project) =>
  project !== null && [
    el("a.good", { href: changed({ project: null, page: null }) }, "← All projects"),
    " · ",
  ];

/** @param {Totals} totals @returns {boolean} */
export const isOnlyObserved = (totals) => totals.net_saved_usd === 0 && totals.would_save_usd !== 0;

/** @param {string} name @param {...Child} lines @returns {HTMLElement} */
export const empty = (name, ...lines) =>
  el(
    "section.card.empty",
    {},
    el("h2", {}, name),
    lines.map((line) => muted(line)),
  );

/** @returns {HTMLElement} */
export const noCalls = () =>
  empty(
    "No calls in this period",
    ["To see what you have spent so far, read your agents' logs with ", code("bursar import"), "."],
    "Point an agent at Bursar, and its calls appear here as it works:",
    code(`ANTHROPIC_BASE_URL=${location.origin}/anthropic claude`),
    ["To look around first, run ", code("bursar demo"), "."],
  );

/**
 * Links that set one part of the address.
 * @param {string} key @param {string} current @param {[string, string][]} options each a value and its name
 * @param {import("./route.js").Changes} also what a choice changes besides @returns {HTMLElement}
 */
export function choices(key, current, options, also = {}) {
  /** @param {[string, string]} option */
  const link = ([value, name]) =>
    el(
      "a",
      { href: changed({ ...also, [key]: value, page: null }), "aria-current": value === current && "true" },
      name,
    );
  return el("div.choices", { role: "group", "aria-label": key }, options.map(link));
}

/** @param {Totals} totals @returns {HTMLElement} */
export function figures(totals) {
  /** @param {string} name @param {string} value @param {string} note @param {string} tone */
  const figure = (name, value, note, tone = "") =>
    el("div.card", {}, muted(name), el(`strong.${tone}`, {}, value), muted(note));
  const observed = isOnlyObserved(totals);
  const saved = observed ? totals.would_save_usd : totals.net_saved_usd;
  const notes = [
    totals.unpriced_requests > 0 && `${format.counted(totals.unpriced_requests, "call")} unpriced`,
    totals.api_equivalent_usd > 0 && `${format.usd(totals.api_equivalent_usd)} is API-equivalent`,
  ];
  const perPrompt =
    totals.prompts && totals.cost_usd !== null
      ? `${format.usd(totals.cost_usd / totals.prompts)} a prompt`
      : "";
  const imported = totals.imported_requests ? `; ${format.count(totals.imported_requests)} imported` : "";
  const without = totals.without_bursar_usd;
  return el(
    "div.figures",
    {},
    figure("Spent", format.cost(totals), notes.filter(Boolean).join(", ") || perPrompt),
    figure(
      observed ? "Would save, est." : "Net saving, est.",
      without === null ? "–" : format.usd(saved),
      without === null ? "" : `${format.percent(saved, without)} of ${format.usd(without)}`,
      saved < 0 ? "bad" : "good",
    ),
    figure(
      "Cache hit rate",
      format.percent(totals.cache_read_tokens, format.prompt(totals)),
      `of ${format.compact(format.prompt(totals))} prompt tokens`,
    ),
    figure(
      "Calls",
      format.count(totals.requests),
      `for ${format.counted(totals.prompts, "prompt")}${imported}`,
    ),
  );
}

/**
 * @typedef {{name: string, key?: string, value: string, shares: number[], color: string, href?: string, note?: Child}} Rank
 * @param {Rank[]} ranks @returns {HTMLElement}
 */
export const ranking = (ranks) =>
  el(
    ranks.length > SHORT_RANKING ? "ul.ranking.long" : "ul.ranking",
    { tabindex: ranks.length > SHORT_RANKING && 0 },
    ranks.map((rank) =>
      el(
        "li",
        { "style:--color": rank.color, "data-key": rank.key ?? rank.name },
        el(rank.href ? "a" : "span", { href: rank.href }, rank.name),
        el("b", {}, rank.value),
        el(
          "div.track",
          {},
          rank.shares.map((share) => el("i", { "style:width": length(share) })),
        ),
        rank.note && el("small", {}, rank.note),
      ),
    ),
  );

/** @param {Totals} totals @param {string} size @returns {HTMLElement} */
export function levers(totals, size) {
  const observed = isOnlyObserved(totals);
  const all = Object.entries(observed ? totals.would_save_by_lever_usd : totals.saved_by_lever_usd);
  const used = all.filter(([, saved]) => saved !== 0).sort((one, other) => other[1] - one[1]);
  const most = Math.max(...used.map(([, saved]) => Math.abs(saved)));
  const ranks = used.map(([lever, saved]) => ({
    name: format.title(lever),
    value: format.usd(saved),
    shares: [Math.abs(saved) / most],
    color: saved < 0 ? "var(--c4)" : "var(--c0)",
  }));
  const nothing =
    totals.imported_requests === totals.requests
      ? ["Imported calls claim no saving. To estimate one, run ", code("bursar replay"), "."]
      : "Nothing yet. Savings come as conversations grow long or pause.";
  return card(
    size,
    observed ? "Would save, by lever" : "Net saving by lever",
    muted("estimated"),
    ranks.length ? ranking(ranks) : muted(nothing),
    !observed &&
      totals.would_save_usd !== 0 &&
      muted(`On calls that it only observed, Bursar would have saved ${format.usd(totals.would_save_usd)}.`),
  );
}

/** @param {Miss[]} all @param {string} size @returns {HTMLElement} */
export function misses(all, size) {
  const most = Math.max(...all.map((miss) => miss.cost_usd ?? 0));
  const ranks = all.map((miss) => ({
    key: miss.cause,
    name: `${format.title(miss.description)} (${format.count(miss.misses)})`,
    value: format.usd(miss.cost_usd),
    shares: [(miss.cost_usd ?? 0) / most],
    color: "var(--c4)",
  }));
  return card(
    size,
    "Cache misses",
    muted("added to the bill"),
    ranks.length ? ranking(ranks) : muted("None. Every call found its history in the cache."),
  );
}

/** @param {[string, string][]} entries each a name and a colour @param {...Child} more @returns {HTMLElement} */
export const legend = (entries, ...more) =>
  el(
    "ul.legend",
    {},
    entries.map(([name, color]) => el("li", { "style:--color": color }, el("i"), name)),
    more,
  );
