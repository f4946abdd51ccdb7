// The first page: what was spent, on what, and what is left.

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
  if (data.total.requests === 0) return [heading, ui.noCalls(), data.budgets.length > 0 && budgets(data, "")];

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

/** @param {Budget} budget @returns {Child} */
function forecast(budget) {
  const resets = budget.resets_ms === null ? "" : ` Resets ${format.moment(budget.resets_ms)}.`;
  if (budget.spent >= budget.limit) return el("span.bad", {}, `Used up.${resets}`);
  if (budget.runs_out_ms !== null)
    return el("span.warn", {}, `At this rate it runs out ${format.moment(budget.runs_out_ms)}.`);
  return `Enough at the present rate.${resets}`;
}

/** @param {Views["overview"]} data @param {string} size @returns {HTMLElement} */
function budgets(data, size) {
  const limits = data.budgets.map((budget) => {
    const show = budget.unit === "usd" ? format.usd : format.compact;
    const name =
      budget.project === null
        ? ({ all: "All projects", each: "Each project" }[budget.scope] ?? "Unattributed")
        : format.project(budget.project);
    const used = budget.spent / budget.limit;
    return {
      name: `${name}, ${budget.per === "total" ? "in total" : `per ${budget.per}`}`,
      value: `${show(budget.spent)} of ${show(budget.limit)}${budget.unit === "usd" ? "" : " tokens"}`,
      shares: [used, budget.reserved / budget.limit],
      color: used < 0.8 ? "var(--c0)" : used < 1 ? "var(--c2)" : "var(--c4)",
      note: [forecast(budget), budget.warn_only && " Warns only."],
    };
  });
  const quotas = data.quotas.map((quota) => ({
    name: `${quota.upstream} subscription, ${quota.window}`,
    value: `${quota.used_percent.toFixed(0)}% used`,
    shares: [quota.used_percent / 100],
    color: "var(--c1)",
  }));
  const all = [...limits, ...quotas];
  return ui.card(
    size,
    "Budgets",
    null,
    all.length
      ? ui.ranking(all)
      : ui.muted("None yet. Set one with ", ui.code("bursar budget set PROJECT 5"), "."),
  );
}
