// Tables, and their pages. On a narrow screen each row becomes a block, and no column is lost.

import { el } from "./dom.js";
import * as format from "./format.js";
import { changed } from "./route.js";

/**
 * @typedef {{name: string, isText?: boolean, heading?: HTMLElement}} Column
 * @typedef {{key: string, cells: Child[]}} TableRow
 */

/** @param {Column[]} columns @param {TableRow[]} rows @returns {HTMLElement} */
export function table(columns, rows) {
  /** @param {Column} column */
  const heading = (column) => column.heading ?? el(column.isText ? "th.text" : "th", {}, column.name);
  /** @param {Child} content @param {number} at */
  const cell = (content, at) =>
    el(columns[at]?.isText ? "td.text" : "td", { "data-label": columns[at]?.name }, content);
  /** @param {TableRow} row */
  const line = ({ key, cells }) => el("tr", { "data-key": key }, cells.map(cell));
  return el(
    "table",
    {},
    el("thead", {}, el("tr", {}, columns.map(heading))),
    el("tbody", {}, rows.map(line)),
  );
}

/** @param {{page: number, pages: number}} list @param {import("./route.js").Changes} also what a turn of the page changes besides @returns {Child} */
export function pager({ page, pages }, also = {}) {
  if (pages <= 1) return null;
  /** @param {string} name @param {number} target */
  const link = (name, target) => {
    const isDead = target < 0 || target >= pages || target === page;
    const href = changed({ ...also, page: isDead ? page : target });
    // A dead link stays a link, so that the keyboard keeps its place.
    return el(
      isDead ? "a.muted" : "a.good",
      { href, "aria-disabled": isDead && "true", "data-key": name },
      name,
    );
  };
  return el(
    "div.pager",
    {},
    link("First", 0),
    link("← Previous", page - 1),
    el("span.muted", {}, `Page ${format.count(page + 1)} of ${format.count(pages)}`),
    link("Next →", page + 1),
    link("Last", pages - 1),
  );
}

/** From 0. @param {URLSearchParams} query @returns {number} */
export const pageIn = (query) => Math.max(0, Math.floor(Number(query.get("page"))) || 0);
