// What to change, dearest first, and how past changes turned out.

import { el } from "./dom.js";
import * as format from "./format.js";
import { load } from "./route.js";
import * as ui from "./widgets.js";

/** @param {Stretch} side @returns {Child} */
const stretch = (side) => [
  el("b", {}, format.usd(side.cost_usd_per_prompt)),
  ` · ${side.steps_per_prompt.toFixed(1)} steps `,
  el("span.muted", {}, `(${format.count(side.prompts)})`),
];

/** @param {string} text with commands in backticks @returns {Child} */
const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? ui.code(part) : part));

/** @param {URLSearchParams} query @returns {Promise<Child>} */
export async function advice(query) {
  const { findings, drift } = await load("advice", { project: query.get("project") });
  const list = el(
    "ol.findings",
    {},
    findings.map((finding) =>
      el(
        "li",
        {},
        el(
          "div.price",
          {},
          el("strong", {}, format.usd(finding.usd_per_week)),
          el("span.muted", {}, "a week"),
        ),
        el("h3", {}, withCode(finding.finding)),
        ui.muted(finding.remedy),
      ),
    ),
  );
  const changes = drift.map((change) => [
    format.moment(change.at_ms),
    format.project(change.project),
    change.agent,
    change.changed.map((part) => el("span.tag", {}, part)),
    stretch(change.before),
    stretch(change.after),
  ]);
  return [
    ui.heading(
      "Advice",
      "From your own calls of the last four weeks. Findings can overlap, so they do not add up.",
      null,
    ),
    findings.length
      ? el("section.card", { "aria-label": "Findings" }, list)
      : ui.empty("Nothing to advise yet", "Come back after a few sessions through Bursar."),
    ui.card(
      "",
      "Changes to the set-up",
      ui.muted("cost and steps per prompt, and the number of prompts"),
      changes.length
        ? el(
            "div.scroll",
            {},
            ui.table(
              [true, true, true, true],
              ["When", "Project", "Agent", "What changed", "Before", "After"],
              changes,
            ),
          )
        : ui.muted("None seen. When a project's instructions, tools or model change, the effect shows here."),
    ),
  ];
}
