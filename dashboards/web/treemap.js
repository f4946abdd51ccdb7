// A session's cost as rectangles: by source, and within each by file or command.

import { el, length } from "./dom.js";
import * as format from "./format.js";
import { legend } from "./widgets.js";

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

const HEIGHT = 380;
/** Parts below this share of the map are shown together. */
const SMALLEST = 0.004;

/** @param {{cost_usd: number}[]} parts @returns {number} */
const sum = (parts) => parts.reduce((total, part) => total + part.cost_usd, 0);

/**
 * Halves the parts by cost and the box along its longer side, which keeps rectangles near to squares.
 * @template {{cost_usd: number}} Part
 * @param {Part[]} parts dearest first @param {Box} box @returns {[Part, Box][]}
 */
function layOut(parts, box) {
  if (parts.length <= 1) return parts.map((part) => [part, box]);
  let cut = 1;
  while (cut < parts.length - 1 && sum(parts.slice(0, cut + 1)) <= sum(parts) / 2) cut++;
  const share = sum(parts.slice(0, cut)) / sum(parts);
  const { x, y, width, height } = box;
  const [first, second] =
    width > height
      ? [
          { ...box, width: width * share },
          { ...box, x: x + width * share, width: width * (1 - share) },
        ]
      : [
          { ...box, height: height * share },
          { ...box, y: y + height * share, height: height * (1 - share) },
        ];
  return [...layOut(parts.slice(0, cut), first), ...layOut(parts.slice(cut), second)];
}

/** @param {SourceRow} leaf @returns {string} */
export function leafName({ path: [source = "", name = "", subject = ""] }) {
  const isGeneral = ["", "prompt", "history", "messages", "new output"].includes(name);
  if (isGeneral) return name === "new output" ? `${format.title(source)}, written` : format.title(source);
  if (source === "polling") return `Polling · ${name}`;
  if (!subject && source === "tool_arguments") return `${name} arguments`;
  if (!subject && source === "tool_definitions") return `${name} definition`;
  return subject
    ? `${subject.split("/").slice(-2).join("/")} · ${name}`
    : name.split("/").slice(-2).join("/");
}

/** @param {SourceRow[]} leaves dearest first @param {(path: string[]) => string} href leads inside a path @returns {HTMLElement[]} */
export function treemap(leaves, href) {
  const shown = leaves.filter((leaf) => leaf.cost_usd > 0);
  const [total, width] = [sum(shown), Math.min(innerWidth, 1200)];
  const groups = [...new Set(shown.map((leaf) => leaf.path[0] ?? ""))].map((source) => {
    const own = shown.filter((leaf) => leaf.path[0] === source);
    const small = own.filter((leaf) => leaf.cost_usd < SMALLEST * total);
    const tiles = own
      .filter((leaf) => !small.includes(leaf))
      .map((leaf) => ({
        cost_usd: leaf.cost_usd,
        path: leaf.path,
        name: leafName(leaf),
        detail: `${leaf.path.slice(1).join(" ")}, on ${format.counted(leaf.requests, "call")}`,
      }));
    if (small.length)
      tiles.push({
        cost_usd: sum(small),
        path: [source],
        name: `${small.length} smaller`,
        detail: format.counted(small.length, "smaller item"),
      });
    return { source, tiles, cost_usd: sum(own) };
  });
  groups.sort((one, other) => other.cost_usd - one.cost_usd);
  const tiles = layOut(groups, { x: 0, y: 0, width, height: HEIGHT }).flatMap(([{ source, tiles }, area]) =>
    layOut(tiles, area).map(([tile, box]) => {
      const text = `${format.title(source)}: ${tile.detail}: ${format.usd(tile.cost_usd)}`;
      return el(
        "a",
        {
          href: href(tile.path),
          title: text,
          "aria-label": text,
          "data-key": JSON.stringify(tile.path),
          "style:--color": format.sourceColor(source),
          "style:left": length(box.x / width),
          "style:top": length(box.y / HEIGHT),
          "style:width": length(box.width / width),
          "style:height": length(box.height / HEIGHT),
        },
        el("p", {}, tile.name),
        el("p", {}, format.usd(tile.cost_usd)),
      );
    }),
  );
  return [
    el("div.treemap", {}, tiles),
    legend(groups.map(({ source }) => [format.title(source), format.sourceColor(source)])),
  ];
}
