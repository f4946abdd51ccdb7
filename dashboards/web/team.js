// The team's spending and budgets, from its database.

import { budgetColor, used } from "./budgets.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { periodChoice, periodIn, spanText } from "./period.js";
import { changed, load } from "./route.js";
import { rankedCard, spendChart } from "./spend-chart.js";
import * as ui from "./widgets.js";

/** Each call on this machine has the page drawn again, and the database need not answer as often. */
const REUSE_MS = 10_000;
const WARNING_SHARE = 0.8;

/** @type {{address: string, at: number, data: Views["team"]} | null} */
let last = null;

/** @param {import("./route.js").Changes} filter @returns {Promise<Views["team"]>} */
async function loadSparingly(filter) {
  const address = JSON.stringify(filter);
  if (last?.address !== address || Date.now() - last.at > REUSE_MS) {
    last = { address, data: await load("team", filter), at: Date.now() };
  }
  return last.data;
}

/** @param {TeamBudget} budget @returns {string} */
function name({ scope, project, member, per }) {
  const unnamed = { all: "The whole team", each: "Each project", each_member: "Each member" }[scope];
  const holder = member === null ? (project ?? unnamed ?? "Unattributed") : `Member ${member}`;
  return `${holder}, ${per === "total" ? "in total" : `per ${per}`}`;
}

/** @param {string} unit @param {number} amount @returns {string} */
const quantity = (unit, amount) => (unit === "usd" ? format.usd(amount) : `${format.compact(amount)} tokens`);

/** @param {TeamBudget} budget @returns {import("./widgets.js").Rank} */
function budgetRank(budget) {
  const taken = budget.spent + budget.unsettled;
  const isLow = taken >= budget.limit * WARNING_SHARE;
  const notes = [
    taken >= budget.limit ? "Used up." : `${quantity(budget.unit, budget.left)} free.`,
    budget.leased > 0 && `${quantity(budget.unit, budget.leased)} leased.`,
    budget.unsettled > 0 && `${quantity(budget.unit, budget.unsettled)} unsettled.`,
    budget.resets_ms !== null && `Resets ${format.moment(budget.resets_ms)}.`,
    budget.warn_only && "Warns only.",
    budget.extended > 0 && "Extended.",
  ];
  return {
    key: [name(budget), budget.unit, budget.warn_only].join(),
    name: name(budget),
    value: used(budget),
    shares: [budget.spent / budget.limit, (budget.leased + budget.unsettled) / budget.limit],
    color: budgetColor(taken >= budget.limit ? "refusing" : isLow ? "warning" : null),
    note: notes.filter(Boolean).join(" "),
  };
}

/** @param {TeamBudget[]} all @returns {HTMLElement} */
const budgets = (all) =>
  ui.card(
    "",
    "Team budgets",
    all.length > 1 && ui.muted("tightest first"),
    all.length
      ? ui.ranking(all.map(budgetRank))
      : ui.muted(
          "None yet. The administrator runs ",
          ui.code("bursar budget set --team PROJECT 200 --per month"),
          ".",
        ),
  );

/** @param {Lease} lease @returns {HTMLElement} */
const unsettledNotice = ({ member, unit, amount, renewed_at }) =>
  el(
    "p.notice",
    { role: "status" },
    el("b", {}, "Unsettled lease: "),
    `${member} has not renewed ${quantity(unit, amount)} since ${format.moment(Date.parse(renewed_at))}. `,
    ["It counts as spent until they connect, or the administrator runs ", ui.code("bursar team free"), "."],
  );

/** @param {string} key @param {string | null} value @param {string} text @returns {Child} */
const wayOut = (key, value, text) =>
  value !== null && [el("a.good", { href: changed({ [key]: null }) }, text), " · "];

/** @param {URLSearchParams} query @returns {Promise<Child>} */
export async function team(query) {
  const period = periodIn(query, "30d");
  const project = query.get("project");
  const member = query.get("member");
  const by = /** @type {const} */ (["project", "model"]).find((key) => key === query.get("by")) ?? "member";
  const data = await loadSparingly({ ...period, project, member, by });
  if (data === null)
    return ui.empty("This home is in no team", ["Join one with ", ui.code("bursar team join URL"), "."]);
  if ("error" in data) {
    const waiting = `Waiting to be sent: ${format.counted(data.unsent_calls, "call")}.`;
    return ui.empty("The team's database is out of reach", data.error, waiting);
  }

  const heading = ui.heading(
    ["Team", member, project === null ? null : format.project(project)].filter(Boolean).join(": "),
    [
      wayOut("member", member, "← All members"),
      wayOut("project", project, "← All projects"),
      spanText(data.span, period, "bursar report --team"),
      `. Days follow ${data.team.time_zone}; times are this machine's.`,
    ],
    periodChoice(period),
  );
  const notices = [
    !data.sees_all &&
      el("p.notice", {}, "These are your own calls. The administrator lets members see no others."),
    data.unsettled.map(unsettledNotice),
  ];
  if (data.total.requests === 0) {
    const none = ui.empty("No calls in this period", "A member's calls are sent from when they join.");
    return [heading, notices, none, budgets(data.budgets)];
  }

  const total = data.total.cost_usd ?? 0;
  const series = ui.choices("by", by, [
    ["member", "By member"],
    ["project", "By project"],
    ["model", "By model"],
  ]);
  return [
    heading,
    notices,
    ui.figures(data.total),
    ui.card("", "Spend", series, spendChart(data.bars, data[by])),
    rankedCard("Members", data.member, total, (row) => changed({ member: row.key })),
    rankedCard("Projects", data.project, total, (row) => changed({ project: row.key })),
    rankedCard("Models", data.model, total, () => undefined),
    budgets(data.budgets),
  ];
}
