// The first page: what was spent, on what, and what is left.

import { budgetNotices, budgets } from "./budgets.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { periodChoice, periodIn, spanText } from "./period.js";
import { changed, load, to } from "./route.js";
import { sessionTable } from "./sessions.js";
import { rankedCard, spendChart } from "./spend-chart.js";
import * as ui from "./widgets.js";

/** @typedef {Period & {project: string | null}} Filter */

/** @param {LeverOff} off @returns {HTMLElement} */
function leverOffNotice({ lever, model, upstream, reason, project, caller, until }) {
  const callers = caller ? `${caller} in ${format.project(project)}` : "all callers";
  return el(
    "p.notice",
    {},
    `Turned off for ${model} at ${upstream}: ${format.title(lever).toLowerCase()}, as ${reason}. `,
    `That holds for ${callers}, until ${format.moment(until)}.`,
  );
}

/** @param {SourceRow[]} sources @param {number} total @param {Filter} filter @returns {HTMLElement} */
function sourcesCard(sources, total, filter) {
  const priced = sources.filter((source) => source.cost_usd > 0);
  const ranks = priced.map((source) => ({
    name: format.title(source.key),
    value: format.usd(source.cost_usd),
    shares: [source.cost_usd / total],
    color: format.sourceColor(source.key),
    href: to("sources", { ...filter, source: source.key }),
  }));
  return ui.card(
    "third",
    "Where it went",
    el("a.good", { href: to("sources", filter) }, "All sources →"),
    ranks.length
      ? ui.ranking(ranks)
      : ui.muted("No call here has a price. See ", ui.code("bursar prices"), "."),
  );
}

/** @param {Views["overview"]} data @param {Filter} filter @returns {HTMLElement} */
function sessionsCard(data, filter) {
  const links = el(
    "div.trail",
    {},
    el("a.good", { href: to("sessions", { ...filter, sort: "cost" }) }, "Dearest →"),
    el("a.good", { href: to("sessions", filter) }, `All ${format.count(data.session_count)} →`),
  );
  return ui.card("", "Latest sessions", links, sessionTable(data.sessions, null));
}

/** @param {Views["overview"]} data @returns {Child} */
function earlierCalls({ span, first_call_ms }) {
  if (span.since_ms === null || first_call_ms >= span.since_ms) return null;
  const href = changed({ since: "all", until: null });
  return [". ", el("a.good", { href }, `Calls go back to ${format.moment(first_call_ms)} →`)];
}

/** @param {URLSearchParams} query @returns {Promise<Child>} */
export async function overview(query) {
  const period = periodIn(query, "7d");
  const project = query.get("project");
  const filter = { ...period, project };
  const data = await load("overview", filter);
  const heading = ui.heading(
    project === null ? "Overview" : format.project(project),
    [ui.allProjects(project), spanText(data.span, period), earlierCalls(data)],
    periodChoice(period),
  );
  const notices = budgetNotices(data, project);
  if (data.total.requests === 0) {
    const hasBudgets = data.budgets.length + data.refusals.length > 0;
    return [heading, notices, ui.noCalls(), hasBudgets && budgets(data, "")];
  }

  const by = query.get("by") === "models" ? "models" : "projects";
  const total = data.total.cost_usd ?? 0;
  const bars = data.bars.map((bar) => ({ key: bar.key, parts: bar[by] }));
  const series = ui.choices("by", by, [
    ["projects", "By project"],
    ["models", "By model"],
  ]);
  return [
    heading,
    notices,
    data.levers_off.map(leverOffNotice),
    ui.figures(data.total),
    ui.card("", "Spend", series, spendChart(bars, data[by])),
    sourcesCard(data.sources, total, filter),
    ui.levers(data.total, "third"),
    budgets(data, "third"),
    rankedCard("Projects", data.projects, total, (row) => changed({ project: row.key })),
    rankedCard("Models", data.models, total, () => undefined),
    ui.misses(data.misses, "third"),
    sessionsCard(data, filter),
  ];
}
