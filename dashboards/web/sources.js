// The bill by source, then by tool, then by file or command.

import { el } from "./dom.js";
import * as format from "./format.js";
import { periodChoice, periodIn, spanText } from "./period.js";
import { changed, load, to } from "./route.js";
import { pageIn, pager, table } from "./table.js";
import * as ui from "./widgets.js";

const LEVELS = ["Source", "Tool or name", "File or command"];

/** This page, inside that path. @param {string[]} path @returns {string} */
const inside = ([source, name]) => changed({ source, name, page: null });

/** @param {string[]} path @returns {string} */
const lastName = (path) => (path.length === 1 ? format.title(path[0] ?? "") : path.at(-1) || "(other)");

/** @param {string[]} within @returns {Child} */
function trail(within) {
  const above = within.map((_, at) => within.slice(0, at));
  return above.map((path) =>
    el("a.good", { href: inside(path) }, `← ${path.length ? lastName(path) : "All sources"}`),
  );
}

/** @param {SourceRow} row @param {Totals} bill @returns {import("./table.js").TableRow} */
function sourceRow(row, bill) {
  const name = lastName(row.path);
  /** @param {number} number */
  const unlessZero = (number) => (number ? format.count(number) : "–");
  return {
    key: row.key,
    cells: [
      row.path.length < LEVELS.length ? el("a", { href: inside(row.path) }, name) : name,
      unlessZero(row.items),
      unlessZero(row.item_tokens),
      unlessZero(row.requests),
      format.percent(row.cost_usd, bill.cost_usd),
      el("b", {}, format.usd(row.unpriced ? null : row.cost_usd)),
    ],
  };
}

/** @param {URLSearchParams} query @returns {Promise<Child>} */
export async function sources(query) {
  const [project, session, source] = [query.get("project"), query.get("session"), query.get("source")];
  const name = source === null ? null : query.get("name");
  const within = [source, name].filter((level) => level !== null);
  const period = periodIn(query, session === null ? "7d" : "all");
  const data = await load("sources", { ...period, project, session, source, name, page: pageIn(query) });
  const heading =
    session === null
      ? ui.heading(
          project === null ? "Sources" : `Sources in ${format.project(project)}`,
          [ui.allProjects(project), spanText(data.span, period)],
          periodChoice(period),
        )
      : ui.heading(
          "Sources",
          el("a.good", { href: to("session", { project, session }) }, `← Session ${session}`),
          null,
        );
  if (data.bill.requests === 0) return [heading, ui.noCalls()];

  const numbers = ["Items", "Their tokens", "On calls", "Of the bill", "Cost"].map((name) => ({ name }));
  const columns = [{ name: LEVELS[within.length] ?? "", isText: true }, ...numbers];
  const rows = data.list.rows.map((row) => sourceRow(row, data.bill));
  const cost = format.usd(data.bill.cost_usd === null ? null : data.cost_usd);
  const card = ui.card(
    "",
    within.length ? lastName(within) : "All sources",
    el("div.trail", {}, trail(within)),
    ui.muted(
      `${cost} in ${format.counted(data.list.count, "row")}. An item pays for its first write and for every re-read.`,
    ),
    el("div.scroll", {}, table(columns, rows)),
    pager(data.list),
  );
  return [heading, card];
}
