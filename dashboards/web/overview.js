// The first page: what was spent, on what, and what is left.

import { budgetNotices, budgets } from "./budgets.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { changed, load, to } from "./route.js";
import { sessionTable } from "./sessions.js";
import { spendChart } from "./spend-chart.js";
import * as ui from "./widgets.js";

const MAX_RANKS = 7;

/** @param {LeverOff} off */
function leverOffNotice({ lever, model, upstream, reason, project, caller, until }) {
  const callers = caller ? `${caller} in ${format.project(project)}` : "all callers";
  return el(
    "p.notice",
    {},
    `Turned off for ${model} at ${upstream}: ${format.title(lever).toLowerCase()}, as ${reason}. `,
    `That holds for ${callers}, until ${format.moment(until)}.`,
  );
}

/** @param {URLSearchParams} query @returns {Promise<Child>} */
export async function overview(query) {
  const filter = { since: query.get("since") ?? "6d", project: query.get("project") };
  const [data, sessions] = await Promise.all([load("overview", filter), load("sessions", filter)]);
  const everything =
    filter.project !== null && el("a", { href: changed({ project: null }) }, "← All projects");
  const heading = ui.heading(
    filter.project === null ? "Overview" : format.project(filter.project),
    everything,
    ui.periods(filter.since),
  );
  const notices = budgetNotices(data, filter.project);
  if (data.total.requests === 0) {
    const hasBudgets = data.budgets.length + data.refusals.length > 0;
    return [heading, notices, ui.noCalls(), hasBudgets && budgets(data, "")];
  }

  const by = query.get("by") === "models" ? "models" : "projects";
  const total = data.total.cost_usd ?? 0;
  /** @param {Row[]} rows @param {(row: Row) => string | undefined} href */
  const ranked = (rows, href) =>
    ui.ranking(
      rows.slice(0, MAX_RANKS).map((row, at) => ({
        name: format.project(row.key),
        value: format.cost(row),
        shares: [(row.cost_usd ?? 0) / total],
        color: format.color(at < 6 ? at : -1),
        href: href(row),
      })),
    );
  const sources = data.sources
    .filter((source) => source.cost_usd > 0)
    .slice(0, MAX_RANKS)
    .map((source) => ({
      name: format.title(source.key),
      value: format.usd(source.cost_usd),
      shares: [source.cost_usd / total],
      color: format.sourceColor(source.key),
    }));
  return [
    heading,
    notices,
    data.levers_off.map(leverOffNotice),
    ui.figures(data.total),
    ui.card(
      "",
      "Spend",
      ui.choices("by", by, [
        ["projects", "By project"],
        ["models", "By model"],
      ]),
      spendChart(data.bars, by, data[by]),
    ),
    ui.card(
      "third",
      "Where it went",
      null,
      sources.length
        ? ui.ranking(sources)
        : ui.muted("No call here has a price. See ", ui.code("bursar prices"), "."),
    ),
    ui.levers(data.total, "third"),
    budgets(data, "third"),
    ui.card(
      "third",
      "Projects",
      null,
      ranked(data.projects, (row) => changed({ project: row.key })),
    ),
    ui.card(
      "third",
      "Models",
      null,
      ranked(data.models, () => undefined),
    ),
    ui.misses(data.misses, "third"),
    ui.card(
      "",
      "Latest sessions",
      el("a.good", { href: to("sessions", filter) }, `All ${format.count(sessions.count)} →`),
      sessionTable(sessions.rows.slice(0, 6), null),
    ),
  ];
}
