// One session: its context call by call, its cost by source, and each call's edits.

import { refusalNotice } from "./budgets.js";
import { callCard, callsCard, withCall } from "./calls.js";
import { contextChart } from "./context-chart.js";
import { el } from "./dom.js";
import { editsCard } from "./edits.js";
import * as format from "./format.js";
import { load, to } from "./route.js";
import { sessionTags } from "./sessions.js";
import { leafName, treemap } from "./treemap.js";
import * as ui from "./widgets.js";

const LARGEST_ITEMS = 8;

/** @param {SessionRow} row @returns {HTMLElement} */
function heading(row) {
  const about = [
    row.agent,
    row.model,
    format.moment(row.started_ms),
    format.duration(row.ended_ms - row.started_ms),
  ];
  const detail = [
    el(
      "a.good",
      { href: to("overview", { project: row.project, since: "all" }) },
      format.project(row.project),
    ),
    about.filter(Boolean).map((part) => ` · ${part}`),
    row.title && [" · ", ui.code(row.key)],
    " ",
    sessionTags(row),
  ];
  return ui.heading(row.title ?? `Session ${row.key}`, detail, null);
}

/** @param {Call[]} calls @returns {Child} */
function observedNotice(calls) {
  const observed = calls.filter((call) => call.observed).length;
  const which = observed === calls.length ? "this session" : format.counted(observed, "call");
  const text = `Bursar only observed ${which}, and changed nothing there. Dashed tags say what it would have done.`;
  return observed > 0 && el("p.notice", {}, text);
}

/** @param {SessionView} data @param {Call | undefined} chosen @param {string} lane a sub-agent, or "" @returns {HTMLElement} */
function contextCard({ session: row, calls, makeup_sources }, chosen, lane) {
  const totals = new Map(row.subagents?.map((part) => [part.key, part]));
  // By their first calls, so that a new one changes no other's number.
  const inOrder = [...new Set(calls.map((call) => call.subagent))].flatMap((name) => totals.get(name) ?? []);
  /** @type {[string, string][]} */
  const subagents = inOrder.map((part, at) => [part.key, `Sub-agent ${at + 1} · ${format.cost(part)}`]);
  const lanes =
    subagents.length > 0 &&
    ui.choices("agent", lane, [["", "Main agent"], ...subagents], { call: null, edit: null });
  const charted = calls.filter((call) => call.subagent === lane && call.makeup.length > 0);
  /** @param {Call} call */
  const numberOf = (call) => calls.indexOf(call) + 1;
  /** @param {Call} call */
  const choose = (call) => location.replace(withCall(call));
  return ui.card(
    "",
    "Context, call by call",
    lanes,
    charted.length
      ? contextChart(charted, makeup_sources, chosen, numberOf, choose)
      : ui.muted("No call here had a prompt that Bursar could read."),
  );
}

/** @param {SourceRow[]} sources @param {SessionRow} row @param {(path: string[]) => string} href @returns {HTMLElement} */
function largestCard(sources, row, href) {
  const ranks = sources.slice(0, LARGEST_ITEMS).map((leaf) => ({
    name: leafName(leaf),
    value: format.usd(row.cost_usd === null ? null : leaf.cost_usd),
    shares: [leaf.cost_usd / (sources[0]?.cost_usd ?? 0)],
    color: format.sourceColor(leaf.path[0] ?? ""),
    href: href(leaf.path),
    note: `${leaf.item_tokens ? `${format.compact(leaf.item_tokens)} tokens, ` : ""}on ${format.counted(leaf.requests, "call")}`,
  }));
  return ui.card("half", "Largest items", ui.muted("choose a call for its edits"), ui.ranking(ranks));
}

/** @param {URLSearchParams} query @returns {Promise<Child>} */
export async function session(query) {
  const [project, name, call] = [query.get("project"), query.get("session"), query.get("call")];
  const data = await load("session", {
    project,
    session: name,
    call,
    edit: Number(query.get("edit")) || null,
  });
  if (!data)
    return ui.empty("There is no such session", el("a.good", { href: to("sessions") }, "See all sessions →"));
  const row = data.session;
  const chosen = data.calls.find(({ id }) => id === call);
  /** @param {string[]} path */
  const toSources = ([source, name]) =>
    to("sources", { project: row.project, session: row.key, source, name });
  return [
    heading(row),
    data.refusals.map(refusalNotice),
    observedNotice(data.calls),
    ui.figures(row),
    contextCard(data, chosen, chosen?.subagent ?? query.get("agent") ?? ""),
    callsCard(data, chosen, query),
    chosen ? callCard(chosen, data) : largestCard(data.sources, row, toSources),
    data.chosen && editsCard(data.chosen),
    ui.card(
      "",
      "Cost by source",
      el("a.good", { href: toSources([]) }, "As a list →"),
      row.cost_usd ? treemap(data.sources, toSources) : ui.muted("Nothing here has a price."),
    ),
    ui.levers(row, "half"),
    ui.misses(data.misses, "half"),
  ];
}
