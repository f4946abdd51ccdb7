// One session: its context call by call, its cost by source, and each call's edits.

import { refusalNotice } from "./budgets.js";
import { PAUSE_MS, contextChart } from "./context-chart.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { changed, load, to } from "./route.js";
import { leafName, treemap } from "./treemap.js";
import * as ui from "./widgets.js";

/** The table holds this many calls around the chosen one. */
const MAX_ROWS = 400;
const MAX_LANES = 12;

/** @param {URLSearchParams} query @returns {Promise<Child>} */
export async function session(query) {
  const data = await load("session", { project: query.get("project"), session: query.get("session") });
  if (!data)
    return ui.empty("There is no such session", el("a.good", { href: to("sessions") }, "See all sessions →"));
  const { session: row, calls } = data;
  const numbers = new Map(calls.map((call, at) => [call, at + 1]));
  /** @param {Call} call */
  const numberOf = (call) => numbers.get(call) ?? 0;
  const chosen = calls.find((call) => call.id === query.get("call"));
  const lane = chosen?.subagent ?? query.get("agent") ?? "";
  const charted = calls.filter((call) => call.subagent === lane && call.makeup.length > 0);
  const subagents = (row.subagents ?? []).slice(0, MAX_LANES);
  const lanes =
    subagents.length > 0 &&
    ui.choices("agent", lane, [
      ["", "Main agent"],
      ...subagents.map(
        (part, at) =>
          /** @type {[string, string]} */ ([part.key, `Sub-agent ${at + 1} · ${format.cost(part)}`]),
      ),
    ]);
  const source = query.get("source");
  const detail = [
    el(
      "a.good",
      { href: to("overview", { project: row.project, since: "all" }) },
      format.project(row.project),
    ),
    ...[row.agent, row.model, format.moment(row.started_ms), format.duration(row.ended_ms - row.started_ms)]
      .filter(Boolean)
      .map((part) => ` · ${part}`),
  ];
  return [
    ui.heading(`Session ${row.key}`, detail, null),
    data.refusals.map(refusalNotice),
    ui.figures(row),
    ui.card(
      "",
      "Context, call by call",
      lanes,
      charted.length
        ? contextChart(charted, data.makeup_sources, chosen, numberOf, (call) =>
            location.replace(changed({ call: call.id })),
          )
        : ui.muted("No call here had a prompt that Bursar could read."),
    ),
    ui.card("half", "Calls", null, callTable(calls, chosen)),
    chosen
      ? callCard(chosen, numberOf(chosen), data.makeup_sources)
      : ui.card("half", "Largest items", ui.muted("choose a call for its edits"), largest(data.sources, row)),
    ui.card(
      "",
      source ? `Cost of ${format.title(source).toLowerCase()}` : "Cost by source",
      source
        ? el("a.good", { href: changed({ source: null }) }, "← All sources")
        : ui.muted("first write and every re-read"),
      row.cost_usd ? treemap(data.sources, source) : ui.muted("Nothing here has a price."),
    ),
    ui.levers(row, "half"),
    ui.misses(data.misses, "half"),
  ];
}

/** @param {SourceRow[]} sources @param {SessionRow} row @returns {HTMLElement} */
const largest = (sources, row) =>
  ui.ranking(
    sources.slice(0, 8).map((leaf) => ({
      name: leafName(leaf),
      value: format.usd(row.cost_usd === null ? null : leaf.cost_usd),
      shares: [leaf.cost_usd / (sources[0]?.cost_usd ?? 0)],
      color: format.sourceColor(leaf.path[0] ?? ""),
      note: `${leaf.item_tokens ? `${format.compact(leaf.item_tokens)} tokens, ` : ""}on ${format.counted(leaf.requests, "call")}`,
    })),
  );

/** @param {Call} call @returns {Child} */
function tags(call) {
  /** @param {string} text @param {string} tone */
  const tag = (text, tone = "") => el(`span.tag.${tone}`, {}, text.replaceAll("_", " "));
  const levers =
    call.purpose === "agent"
      ? [...new Set(call.decisions.map((decision) => decision.lever))]
      : [call.purpose];
  return [
    call.ending !== "complete" && tag(call.ending, "bad"),
    call.miss && tag("miss", "bad"),
    call.subagent && tag("sub-agent"),
    levers.map((lever) => tag(lever, "good")),
  ];
}

/** @param {Call[]} calls @param {Call | undefined} chosen @returns {HTMLElement} */
function callTable(calls, chosen) {
  const start = Math.max(
    0,
    Math.min(calls.length - MAX_ROWS, (chosen ? calls.indexOf(chosen) : 0) - MAX_ROWS / 2),
  );
  const rows = calls.slice(start, start + MAX_ROWS).map((call, at) => [
    el(
      "a",
      {
        href: changed({ call: call.id }),
        "aria-current": call === chosen && "true",
        "data-focus": `call-${call.id}`,
      },
      `Call ${start + at + 1}`,
    ),
    format.timeOfDay(call.at_ms),
    tags(call),
    format.compact(format.prompt(call)),
    format.usd(call.cost_usd),
  ]);
  return el(
    "div.scroll.tall",
    { "data-scroll": "calls" },
    ui.table([true, true, true], ["Call", "Time", "Events", "Prompt", "Cost"], rows),
    calls.length > MAX_ROWS && ui.muted("Choose a call in the chart to list those around it."),
  );
}

/** @param {Call} call @param {number} number @param {string[]} sources @returns {HTMLElement} */
function callCard(call, number, sources) {
  const facts = [
    ["Cost", `${call.estimated ? "~" : ""}${format.usd(call.cost_usd)}`],
    [call.observed ? "Would save" : "Net saved", format.usd(call.net_saved_usd)],
    ["Took", format.duration(call.duration_ms)],
    ["Ended", call.ending.replace("_", " ")],
    ["Uncached", format.count(call.input_tokens)],
    ["Cache read", format.count(call.cache_read_tokens)],
    ["Cache write", format.count(call.cache_write_tokens)],
    ["Output", format.count(call.output_tokens)],
  ];
  const wait = call.wait_ms ?? 0;
  const reasons = [
    ...(wait >= PAUSE_MS ? [["", "Pause", `${format.duration(wait)} since the call before`]] : []),
    ...(call.miss
      ? [
          [
            "bad",
            "Cache miss",
            `${format.count(call.miss.tokens)} tokens, ${format.usd(call.miss.cost_usd)}: ${call.miss.description}`,
          ],
        ]
      : []),
    ...call.decisions.map(({ lever, reason }) => [
      "good",
      format.title(lever),
      call.observed ? `would have: ${reason}` : reason,
    ]),
  ];
  const parts = sources
    .map((source, at) => ({ source, tokens: call.makeup[at] ?? 0 }))
    .filter((part) => part.tokens > 0);
  parts.sort((one, other) => other.tokens - one.tokens);
  return ui.card(
    "half",
    `Call ${number}`,
    ui.muted(`${call.model} · ${format.moment(call.at_ms)}`),
    el(
      "dl.facts",
      {},
      facts.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))),
    ),
    el("h3", {}, "Edits and reasons"),
    reasons.length
      ? el(
          "ul.reasons",
          {},
          reasons.map(([tone, name, text]) => el("li", {}, el(`span.tag.${tone}`, {}, name), text)),
        )
      : ui.muted("Bursar made no new edit."),
    parts.length > 0 && [
      el("h3", {}, "Its prompt, in tokens"),
      ui.ranking(
        parts.slice(0, 5).map(({ source, tokens }) => ({
          name: format.title(source),
          value: format.count(tokens),
          shares: [tokens / format.prompt(call)],
          color: format.sourceColor(source),
        })),
      ),
    ],
  );
}
