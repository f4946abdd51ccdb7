// The list of sessions.

import { el } from "./dom.js";
import * as format from "./format.js";
import { changed, load, to } from "./route.js";
import * as ui from "./widgets.js";

/** @param {SessionRow[]} rows @param {{by: string, ascending: boolean} | null} order @returns {HTMLElement} */
export function sessionTable(rows, order) {
  /** @param {string} key @param {string} name */
  const sortable = (key, name) => {
    if (!order) return name;
    const isCurrent = order.by === key;
    const link = el(
      "a",
      {
        href: changed({ sort: key, ascending: isCurrent && !order.ascending ? "true" : null, page: null }),
        "data-focus": `sort-${key}`,
      },
      name,
      isCurrent && (order.ascending ? " ↑" : " ↓"),
    );
    return el("th", { "aria-sort": isCurrent && (order.ascending ? "ascending" : "descending") }, link);
  };
  const cells = rows.map((row) => [
    el(
      "a",
      {
        href: to("session", { project: row.project, session: row.key }),
        title: row.key,
        "data-focus": `session-${row.key}`,
      },
      row.key.slice(0, 18) || "(none)",
    ),
    format.project(row.project),
    row.agent,
    format.moment(row.ended_ms),
    format.count(row.requests),
    format.percent(row.cache_read_tokens, format.prompt(row)),
    el(
      row.net_saved_usd < 0 ? "span.bad" : "span",
      {},
      row.cost_usd === null ? "–" : format.usd(row.net_saved_usd),
    ),
    el("b", {}, format.cost(row)),
  ]);
  const headings = [
    "Session",
    "Project",
    "Agent",
    sortable("time", "Last call"),
    sortable("calls", "Calls"),
    sortable("cached", "Cached"),
    sortable("saved", "Net saved"),
    sortable("cost", "Cost"),
  ];
  return el("div.scroll.sessions", {}, ui.table([true, true, true], headings, cells));
}

/** @param {URLSearchParams} query @returns {Promise<Child>} */
export async function sessions(query) {
  const [since, search, page] = [
    query.get("since") ?? "all",
    query.get("search") ?? "",
    Math.max(0, Math.floor(Number(query.get("page"))) || 0),
  ];
  const order = { by: query.get("sort") ?? "time", ascending: query.get("ascending") === "true" };
  const data = await load("sessions", {
    since,
    project: query.get("project"),
    search,
    sort: order.by,
    ascending: String(order.ascending),
    page,
  });
  const heading = ui.heading(
    "Sessions",
    query.has("project") && format.project(query.get("project") ?? ""),
    ui.periods(since),
  );
  if (data.count === 0 && !search) return [heading, ui.noCalls()];

  const box = el("input", {
    type: "search",
    value: search,
    placeholder: "Search by name, project, agent or model",
    "aria-label": "Search sessions",
    "data-focus": "search",
  });
  box.addEventListener("input", () =>
    location.replace(changed({ search: /** @type {HTMLInputElement} */ (box).value || null, page: null })),
  );
  const pages = el(
    "div.heading",
    {},
    page > 0 ? el("a.good", { href: changed({ page: page - 1 }) }, "← Previous") : el("span"),
    (page + 1) * data.page_size < data.count && el("a.good", { href: changed({ page: page + 1 }) }, "Next →"),
  );
  return [
    heading,
    ui.card(
      "",
      format.counted(data.count, "session"),
      box,
      data.count
        ? sessionTable(data.rows, order)
        : ui.muted("No session matches. Try fewer words, or a longer period."),
      data.count > data.page_size && pages,
    ),
  ];
}
