// A session's calls: their list, and the one that is chosen.

import { PAUSE_MS } from "./context-chart.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { changed } from "./route.js";
import { pageIn, pager, table } from "./table.js";
import * as ui from "./widgets.js";

const PAGE_SIZE = 200;

/** This page with that call chosen. @param {Call} call @returns {string} */
export const withCall = (call) => changed({ call: call.id, edit: null, page: null });

/** Whether the lever was only simulated on that call. @param {Call} call @param {string} lever @param {SessionView} data @returns {boolean} */
const onlyWouldHave = (call, lever, data) => call.observed && data.simulated_levers.includes(lever);

/** @param {Call} call @returns {string} */
const ending = (call) =>
  call.ending === "error" && call.status ? `error ${call.status}` : call.ending.replace("_", " ");

/** @param {Call} call @param {SessionView} data @returns {Child} */
function events(call, data) {
  const levers = [...new Set(call.decisions.map((decision) => decision.lever))];
  /** @param {string} lever */
  const leverTag = (lever) => {
    const name = format.title(lever).toLowerCase();
    return onlyWouldHave(call, lever, data) ? ui.tag(`would use ${name}`, "would") : ui.tag(name, "good");
  };
  return [
    call.ending !== "complete" && ui.tag(ending(call), "bad"),
    call.miss && ui.tag("miss", "bad"),
    call.subagent && ui.tag("sub-agent"),
    call.imported && data.session.imported_requests < data.session.requests && ui.tag("imported"),
    call.purpose === "agent" ? levers.map(leverTag) : ui.tag(call.purpose, "good"),
  ];
}

/** The page that the address names, or else that of the chosen call. @param {SessionView} data @param {Call | undefined} chosen @param {URLSearchParams} query @returns {HTMLElement} */
export function callsCard(data, chosen, query) {
  const { calls } = data;
  const pages = Math.ceil(calls.length / PAGE_SIZE);
  const followsChoice = chosen !== undefined && !query.has("page");
  const page = followsChoice
    ? Math.floor(calls.indexOf(chosen) / PAGE_SIZE)
    : Math.min(pageIn(query), pages - 1);
  const start = page * PAGE_SIZE;
  const rows = calls.slice(start, start + PAGE_SIZE).map((call, at) => ({
    key: call.id,
    cells: [
      el("a", { href: withCall(call), "aria-current": call === chosen && "true" }, `Call ${start + at + 1}`),
      format.timeOfDay(call.at_ms),
      events(call, data),
      format.compact(format.prompt(call)),
      format.usd(call.cost_usd),
    ],
  }));
  const texts = ["Call", "Time", "Events"].map((name) => ({ name, isText: true }));
  const list = table([...texts, { name: "Prompt" }, { name: "Cost" }], rows);
  return ui.card(
    "half",
    "Calls",
    pager({ page, pages }),
    el("div.scroll.tall.calls", { "data-key": page }, list),
  );
}

/** @param {Call} call @returns {HTMLElement} */
function facts(call) {
  const saved = call.imported || call.cost_usd === null ? null : format.usd(call.net_saved_usd);
  /** @type {[string, string | number | null][]} */
  const all = [
    ["Cost", `${call.estimated ? "~" : ""}${format.usd(call.cost_usd)}`],
    [call.observed ? "Would save" : "Net saved", saved],
    ["Took", call.duration_ms === null ? null : format.duration(call.duration_ms)],
    ["Ended", call.imported ? null : call.ending.replace("_", " ")],
    ["Status", call.status ?? (call.imported ? null : "no answer")],
    ["Error type", call.error_type],
    ["Uncached", format.count(call.input_tokens)],
    ["Cache read", format.count(call.cache_read_tokens)],
    ["Cache write", format.count(call.cache_write_tokens)],
    ["Output", format.count(call.output_tokens)],
  ];
  const known = all.filter(([, value]) => value !== null);
  return el(
    "dl.facts",
    {},
    known.map(([name, value]) =>
      el(value === call.error_type ? "div.wide" : "div", {}, el("dt", {}, name), el("dd", {}, String(value))),
    ),
  );
}

/** @param {Call} call @param {SessionView} data @returns {Child} */
function reasons(call, data) {
  /** @param {string} name @param {string} tone @param {string} text */
  const item = (name, tone, text) => el("li", {}, ui.tag(name, tone), text);
  /** @param {Call["decisions"][number]} decision */
  const decided = ({ lever, reason }) =>
    onlyWouldHave(call, lever, data)
      ? item(format.title(lever), "would", `would have ${reason}`)
      : item(format.title(lever), "good", reason);
  const { miss, wait_ms: wait } = call;
  const items = call.decisions.map(decided);
  if (miss)
    items.unshift(
      item(
        "Cache miss",
        "bad",
        `${format.count(miss.tokens)} tokens, ${format.usd(miss.cost_usd)}: ${miss.description}`,
      ),
    );
  if (wait !== null && wait >= PAUSE_MS)
    items.unshift(item("Pause", "", `${format.duration(wait)} since the call before`));
  return items.length > 0 && [el("h3", {}, "Events and reasons"), el("ul.reasons", {}, items)];
}

/** @param {Call} call @param {string[]} sources @returns {Child} */
function makeup(call, sources) {
  const parts = sources
    .map((source, at) => ({ source, tokens: call.makeup[at] ?? 0 }))
    .filter((part) => part.tokens > 0);
  parts.sort((one, other) => other.tokens - one.tokens);
  const ranks = parts.map(({ source, tokens }) => ({
    name: format.title(source),
    value: format.count(tokens),
    shares: [tokens / format.prompt(call)],
    color: format.sourceColor(source),
  }));
  return ranks.length > 0 && [el("h3", {}, "Its prompt, in tokens"), ui.ranking(ranks)];
}

/** The edits are further down the page. @param {number} edits @returns {Child} */
function toEdits(edits) {
  const button = el("button.jump.good", { type: "button" }, `See its ${format.counted(edits, "edit")} ↓`);
  button.onclick = () => /** @type {HTMLElement | null} */ (document.querySelector(".edits a"))?.focus();
  return edits > 0 && button;
}

/** @param {Call} call @param {SessionView} data @returns {HTMLElement} */
export function callCard(call, data) {
  const by = call.subagent && `sub-agent ${call.subagent}`;
  const about = [call.model, format.moment(call.at_ms), by, call.imported && "imported"]
    .filter(Boolean)
    .join(" · ");
  const name = `Call ${data.calls.indexOf(call) + 1}`;
  return ui.card(
    "half",
    name,
    ui.muted(about),
    toEdits(data.chosen?.edits.length ?? 0),
    facts(call),
    reasons(call, data),
    makeup(call, data.makeup_sources),
  );
}
