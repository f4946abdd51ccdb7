// What the agent sent beside what the model got, edit by edit.

import { el } from "./dom.js";
import * as format from "./format.js";
import { changed } from "./route.js";
import * as ui from "./widgets.js";

/** Of a long passage that was left alone, so many lines are shown at each end. */
const CONTEXT_LINES = 3;
/** So many changed lines fit into their box. */
const LONG_LINES = 12;

/** @param {string} text @returns {string[]} */
const linesOf = (text) => text.split(/(?<=\n)/);

/** @param {string} sent @param {string} got @param {string} kind @returns {HTMLElement} */
function sideBySide(sent, got, kind) {
  const isChanged = kind === "changed";
  /** @param {string} text @param {string} side @param {string} name */
  const box = (text, side, name) =>
    el(`pre.${side}`, { tabindex: isChanged && text !== "" && 0, "data-label": isChanged && name }, text);
  return el(
    `div.passage.${kind}`,
    {},
    box(sent, "sent", "Only the agent sent"),
    box(got, "got", "Only the model got"),
  );
}

/** @param {string} text @returns {Child} */
function unchanged(text) {
  const lines = linesOf(text);
  /** @param {string[]} part */
  const both = (part) => sideBySide(part.join(""), part.join(""), "same");
  const middle = lines.slice(CONTEXT_LINES, -CONTEXT_LINES);
  if (middle.length <= 1) return both(lines);
  const fold = el(
    "details",
    {},
    el("summary", {}, `${format.counted(middle.length, "more line")} on both sides`),
    both(middle),
  );
  return [both(lines.slice(0, CONTEXT_LINES)), fold, both(lines.slice(-CONTEXT_LINES))];
}

/** A long passage scrolls, so its size is said. @param {string} sent @param {string} got @returns {Child} */
function replaced(sent, got) {
  /** @param {string} text */
  const size = (text) => el("small.muted", {}, text && format.counted(linesOf(text).length, "line"));
  const isLong = [sent, got].some((text) => linesOf(text).length > LONG_LINES);
  return [isLong && el("div.passage.sizes", {}, size(sent), size(got)), sideBySide(sent, got, "changed")];
}

/** @param {Comparison} comparison @returns {Child} */
function compared({ has_expired, remarks, passages }) {
  const sides = el("div.passage.sides", {}, el("b", {}, "The agent sent"), el("b", {}, "The model got"));
  const rows = passages.map((passage) =>
    "same" in passage ? unchanged(passage.same) : replaced(passage.sent, passage.got),
  );
  return [
    remarks.map((remark) => el(has_expired ? "p.warn" : "p.muted", {}, remark)),
    rows.length > 0 && el("div.comparison", {}, sides, rows),
  ];
}

/** @param {Edit} edit @returns {string} */
function figures({ tokens_before, tokens_after, saved_usd, saved_in_all_usd }) {
  if (tokens_before === null || tokens_after === null)
    return "Stored by an earlier release, perhaps after this call.";
  const sizes = `${format.count(tokens_before)} → ${format.count(tokens_after)} tokens`;
  if (saved_usd === null) return sizes;
  return `${sizes} · saved about ${format.usd(saved_usd)} on this call, and ${format.usd(saved_in_all_usd)} on all`;
}

/** @param {Edit} edit @returns {HTMLElement} */
function editItem(edit) {
  const name = edit.description.charAt(0).toUpperCase() + edit.description.slice(1);
  const link = el(
    "a.good",
    { href: changed({ edit: edit.number }), "aria-expanded": String(edit.comparison !== null) },
    name,
  );
  const age = edit.is_new
    ? ui.tag("new", "good")
    : edit.first_call !== null && ui.tag(`from call ${edit.first_call}`);
  return el(
    "li",
    { "data-key": edit.number },
    el(
      "div.heading",
      {},
      el("h3", {}, link, " ", age, edit.is_superseded && ui.tag("removed since")),
      ui.muted(figures(edit)),
    ),
    edit.comparison && compared(edit.comparison),
  );
}

/** The call's new edits come first. @param {ChosenCall} chosen @returns {HTMLElement} */
export function editsCard({ edits, why_no_edits }) {
  const ordered = edits.toSorted((one, other) => Number(other.is_new) - Number(one.is_new));
  return ui.card(
    "",
    "What Bursar changed",
    edits.length > 0 && ui.muted(`${format.counted(edits.length, "edit")}; sizes and savings are estimates`),
    edits.length ? el("ol.edits", {}, ordered.map(editItem)) : ui.muted(why_no_edits),
  );
}
