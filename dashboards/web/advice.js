// What to change in each project, dearest first, and how past changes turned out.

import { el } from "./dom.js";
import * as format from "./format.js";
import { periodChoice, periodIn } from "./period.js";
import { changed, load } from "./route.js";
import { table } from "./table.js";
import * as ui from "./widgets.js";

/** @param {string} text with commands in backticks @returns {Child} */
const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? ui.code(part) : part));

/** @param {Finding} finding @returns {HTMLElement} */
function findingItem({ kind, usd_per_week, summary, items, remedy }) {
  const price = el(
    "div.price",
    {},
    el("strong", {}, format.usd(usd_per_week)),
    el("span.muted", {}, "a week"),
  );
  const names = items.map((item) => [ui.code(item), " "]);
  const list = items.length > 0 && el("p.items", { tabindex: 0 }, names);
  return el(
    "li",
    { "data-key": kind },
    price,
    el("div", {}, el("h3", {}, withCode(summary)), list, ui.muted(withCode(remedy))),
  );
}

/** @param {string} project @param {Finding[]} findings @param {boolean} isAlone @returns {HTMLElement} */
function projectCard(project, findings, isAlone) {
  const own = findings.filter((finding) => finding.project === project);
  const link = !isAlone && el("a.good", { href: changed({ project }) }, "Only this project →");
  return ui.card("", format.project(project), link, el("ol.findings", {}, own.map(findingItem)));
}

/** @param {Stretch} side @returns {Child} */
const stretch = (side) => [
  el("b", {}, format.usd(side.cost_usd_per_prompt)),
  ` · ${side.steps_per_prompt.toFixed(1)} steps `,
  el("span.muted", {}, `(${format.count(side.prompts)})`),
];

/** @param {Drift[]} drift @returns {HTMLElement} */
function driftCard(drift) {
  const texts = ["When", "Project", "Agent", "What changed"].map((name) => ({ name, isText: true }));
  const rows = drift.map((change) => ({
    key: `${change.at_ms} ${change.project}`,
    cells: [
      format.moment(change.at_ms),
      format.project(change.project),
      change.agent,
      change.changed.map((part) => ui.tag(part)),
      stretch(change.before),
      stretch(change.after),
    ],
  }));
  return ui.card(
    "",
    "Changes to the set-up",
    ui.muted("cost and steps per prompt, and the number of prompts"),
    rows.length
      ? el("div.scroll", {}, table([...texts, { name: "Before" }, { name: "After" }], rows))
      : ui.muted("None seen. When a project's instructions, tools or model change, the effect shows here."),
  );
}

/** @param {URLSearchParams} query @returns {Promise<Child>} */
export async function advice(query) {
  const project = query.get("project");
  const period = periodIn(query, "");
  const asked = { project, since: period.since || null, until: period.until };
  const { since_ms, until_ms, findings, drift } = await load("advice", asked);
  const projects = [...new Set(findings.map((finding) => finding.project))];
  const from = since_ms > 0 ? format.moment(since_ms) : "the first";
  const scope = `Each project's own calls, from ${from} to ${format.moment(until_ms - 1)}. Findings can overlap, so they do not add up.`;
  return [
    ui.heading("Advice", [ui.allProjects(project), scope], periodChoice(period)),
    projects.map((name) => projectCard(name, findings, project !== null)),
    projects.length === 0 &&
      ui.empty("Nothing to advise yet", [
        "Choose a longer period, come back after a few sessions, or read past ones with ",
        ui.code("bursar import"),
        ".",
      ]),
    driftCard(drift),
  ];
}
