// Where the budgets stand, and what they have refused.

import { el } from "./dom.js";
import * as format from "./format.js";
import * as ui from "./widgets.js";

/** A refusal that no budget's own notice covers is shown for this long. */
const RECENT_MS = 15 * 60_000;
const COLORS = { refusing: "var(--c4)", warning: "var(--c2)", none: "var(--c0)" };
/** @type {Record<string, string>} */
const CAUSES = {
  spent: "the budget had no room",
  held: "other calls held the rest",
  unpriced: "the model has no price",
  loop: "the agent kept repeating a call",
  wrong_file: ".bursar.toml has a mistake",
  team_unreachable: "the team's database was out of reach",
};

/** @param {Budget["alert"]} alert @returns {string} */
export const budgetColor = (alert) => COLORS[alert ?? "none"];

/** @param {Budget} budget @returns {string} */
function name(budget) {
  const holder =
    budget.project === null
      ? ({ all: "All projects", each: "Each project" }[budget.scope] ?? "Unattributed")
      : format.project(budget.project);
  return `${holder}, ${budget.per === "total" ? "in total" : `per ${budget.per}`}`;
}

/** As "$4.10 of $5.00". @param {Budget | TeamBudget} budget @returns {string} */
export function used(budget) {
  if (budget.unit === "usd") return `${format.usd(budget.spent)} of ${format.usd(budget.limit)}`;
  return `${format.compact(budget.spent)} of ${format.compact(budget.limit)} tokens`;
}

/** @param {Budget} budget @returns {string} */
const resets = (budget) => (budget.resets_ms === null ? "" : ` Resets ${format.moment(budget.resets_ms)}.`);

/** @param {Budget} budget @returns {Child} */
function forecast(budget) {
  if (budget.alert === "refusing") return el("span.bad", {}, `Refusing calls.${resets(budget)}`);
  if (budget.spent >= budget.limit) return el("span.bad", {}, `Used up.${resets(budget)}`);
  if (budget.runs_out_ms !== null)
    return el("span.warn", {}, `At this rate it runs out ${format.moment(budget.runs_out_ms)}.`);
  if (budget.alert === "warning") return el("span.warn", {}, `Running low.${resets(budget)}`);
  return `Enough at the present rate.${resets(budget)}`;
}

/** @param {Budget} budget @returns {HTMLElement} */
function budgetNotice(budget) {
  const isRefusing = budget.alert === "refusing";
  const headline = isRefusing ? `Refused ${format.counted(budget.refusals, "call")}` : "Budget warning";
  const command = budget.warn_only ? null : budget.extend_command;
  return el(
    isRefusing ? "p.notice.grave" : "p.notice",
    { role: "status" },
    el("b", {}, `${headline}: `),
    `${name(budget)}, has used ${used(budget)}.${resets(budget)}`,
    command !== null && [" For more, run ", ui.code(command)],
  );
}

/** @param {Refusals} refused @returns {HTMLElement} */
export const refusalNotice = ({ refusals, project, last_ms, message }) =>
  el(
    "p.notice.grave",
    { role: "status" },
    el("b", {}, `Refused ${format.counted(refusals, "call")} in ${format.project(project)}`),
    `, the last on ${format.moment(last_ms)}. ${message}`,
  );

/** What needs the user now. @param {Views["overview"]} data @param {string | null} project @returns {Child} */
export function budgetNotices(data, project) {
  /** @param {Budget} budget */
  const applies = (budget) =>
    project === null || budget.scope === "all" || (budget.project ?? "") === project;
  const alerting = data.budgets.filter((budget) => budget.alert !== null && applies(budget));
  const others = data.refusals.filter(
    (refused) => refused.cause !== "spent" && data.now_ms - refused.last_ms < RECENT_MS,
  );
  return [alerting.map(budgetNotice), others.map(refusalNotice)];
}

/** @param {Refusals} refused @returns {HTMLElement} */
const refusalLine = ({ refusals, project, cause }) =>
  ui.muted(
    `Refused ${format.counted(refusals, "call")} in ${format.project(project)}: ${CAUSES[cause] ?? cause}.`,
  );

/** @param {Views["overview"]} data @param {string} size @returns {HTMLElement} */
export function budgets(data, size) {
  const limits = data.budgets.map((budget) => ({
    name: name(budget),
    value: used(budget),
    shares: [budget.spent / budget.limit, budget.reserved / budget.limit],
    color: budgetColor(budget.spent >= budget.limit ? "refusing" : budget.alert),
    note: [
      forecast(budget),
      budget.warn_only && " Warns only.",
      budget.extended > 0 && " Extended.",
      budget.origin === "repository" && " From .bursar.toml.",
    ],
  }));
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
    data.refusals.map(refusalLine),
  );
}
