// The list of sessions.

import { el } from "./dom.js";
import * as format from "./format.js";
import { periodChoice, periodIn, spanText } from "./period.js";
import { changed, load, to } from "./route.js";
import { pageIn, pager, table } from "./table.js";
import * as ui from "./widgets.js";

/** @typedef {{by: string, ascending: boolean}} Order */

/** @param {string} key @param {string} name @param {Order | null} order @returns {import("./table.js").Column} */
function sortable(key, name, order) {
  if (!order) return { name };
  const isCurrent = order.by === key;
  const href = changed({ sort: key, ascending: isCurrent && !order.ascending ? "true" : null, page: null });
  const link = el("a", { href }, name, isCurrent && (order.ascending ? " ↑" : " ↓"));
  const direction = order.ascending ? "ascending" : "descending";
  return { name, heading: el("th.sortable", { "aria-sort": isCurrent && direction }, link) };
}

/** Its branch, its tags and how Bursar came to know it. @param {SessionRow} row @returns {Child} */
export const sessionTags = (row) => [
  row.branch && ui.tag(`on ${row.branch}`),
  row.tags.map((name) => ui.tag(`#${name}`)),
  row.imported_requests > 0 &&
    ui.tag(row.imported_requests === row.requests ? "imported" : "partly imported"),
];

/** @param {SessionRow} row @returns {Child} */
function saving(row) {
  if (row.cost_usd === null || row.imported_requests === row.requests) return "–";
  if (ui.isOnlyObserved(row)) return el("span.muted", {}, `would be ${format.usd(row.would_save_usd)}`);
  return el(row.net_saved_usd < 0 ? "span.bad" : "span", {}, format.usd(row.net_saved_usd));
}

/** @param {SessionRow} row @returns {import("./table.js").TableRow} */
function sessionRow(row) {
  const href = to("session", { project: row.project, session: row.key });
  const name = [
    el("a", { href }, row.title ?? (row.key || "(none)")),
    el("small.muted", {}, row.title && `${row.key} `, sessionTags(row)),
  ];
  return {
    key: JSON.stringify([row.project, row.key]),
    cells: [
      name,
      format.project(row.project),
      row.agent,
      format.moment(row.ended_ms),
      format.count(row.requests),
      format.percent(row.cache_read_tokens, format.prompt(row)),
      saving(row),
      el("b", {}, format.cost(row)),
    ],
  };
}

/** @param {SessionRow[]} rows @param {Order | null} order @returns {HTMLElement} */
export function sessionTable(rows, order) {
  const columns = [
    ...["Session", "Project", "Agent"].map((name) => ({ name, isText: true })),
    sortable("time", "Last call", order),
    sortable("calls", "Calls", order),
    sortable("cached", "Cached", order),
    sortable("saved", "Net saved", order),
    sortable("cost", "Cost", order),
  ];
  return el("div.scroll", {}, table(columns, rows.map(sessionRow)));
}

/** @param {string} search @returns {HTMLElement} */
function searchBox(search) {
  const box = el("input", {
    type: "search",
    value: search,
    placeholder: "Title, id, project, agent, model, branch or tag",
    "aria-label": "Search sessions",
  });
  box.oninput = (event) => {
    const words = /** @type {HTMLInputElement} */ (event.currentTarget).value;
    location.replace(changed({ search: words || null, page: null }));
  };
  return box;
}

/** @param {URLSearchParams} query @returns {Promise<Child>} */
export async function sessions(query) {
  const period = periodIn(query, "all");
  const project = query.get("project");
  const search = query.get("search") ?? "";
  const order = { by: query.get("sort") ?? "time", ascending: query.get("ascending") === "true" };
  const sorting = { sort: order.by, ascending: String(order.ascending) };
  const { span, list } = await load("sessions", {
    ...period,
    ...sorting,
    project,
    search,
    page: pageIn(query),
  });
  const name = project === null ? "Sessions" : `Sessions in ${format.project(project)}`;
  const heading = ui.heading(name, [ui.allProjects(project), spanText(span, period)], periodChoice(period));
  if (list.count === 0 && !search) return [heading, ui.noCalls()];

  const card = ui.card(
    "",
    format.counted(list.count, "session"),
    searchBox(search),
    list.count
      ? sessionTable(list.rows, order)
      : ui.muted("No session matches. Try fewer words, or a longer period."),
    pager(list),
  );
  return [heading, ui.keyed("sessions", card)];
}
