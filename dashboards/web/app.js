// Shows the page that the address names, and keeps it up to date.

import { advice } from "./advice.js";
import { el, nodes } from "./dom.js";
import { clock, title } from "./format.js";
import { overview } from "./overview.js";
import { patchChildren } from "./patch.js";
import { here, load, to } from "./route.js";
import { session } from "./session.js";
import { sessions } from "./sessions.js";
import { sources } from "./sources.js";
import { team } from "./team.js";
import { empty } from "./widgets.js";

const PULSE_MS = 1500;
const PAGES = new Map(Object.entries({ overview, sessions, session, sources, advice, team }));

/** @param {string} selector @returns {HTMLElement} */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

const shown = {
  /** The page, and what it is about. */
  subject: "",
  address: "",
  /** Null when the page must be drawn again at the next pulse. @type {string | null} */
  revision: null,
  /** The last update left something as it was, since the user was at it. */
  isIncomplete: false,
  /** The number of the latest request to draw, which alone may. */
  latest: 0,
};
let isPressing = false;

/** @param {Error} error @returns {HTMLElement} */
const failure = (error) =>
  empty(
    "This page could not be loaded",
    error.message,
    "Check that bursar serve is running, and that the address is whole.",
    el("a.good", { href: to("overview") }, "To the overview →"),
  );

async function render() {
  const { page, query } = here();
  const address = location.hash;
  const number = ++shown.latest;
  const content = await (PAGES.get(page) ?? overview)(query).catch((error) => {
    // A proxy that is only restarting is no reason to take the page away.
    const isUnreachable = error instanceof TypeError && shown.subject !== "" && address === shown.address;
    if (isUnreachable) shown.revision = null;
    return isUnreachable ? null : failure(error);
  });
  if (number !== shown.latest || content === null) return;
  const isAskedFor = address !== shown.address;
  if (isPressing && !isAskedFor) {
    shown.revision = null;
    return;
  }
  const subject = JSON.stringify([page, ...["session", "source", "name"].map((key) => query.get(key))]);
  if (subject === shown.subject) update(content, isAskedFor);
  else open(page, content);
  if (isAskedFor) revealChoice();
  if (page !== "session") carryPeriod(query);
  Object.assign(shown, { subject, address });
}

/** @param {string} page @param {Child} content */
function open(page, content) {
  part("main").replaceChildren(...nodes(content));
  if (shown.subject) {
    scrollTo(0, 0);
    part("main").focus({ preventScroll: true });
  }
  document.title = `${title(page)} · Bursar`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("data-pages")?.split(" ").includes(page) ? "page" : null;
  }
}

/** A period that was chosen holds on the next page too. @param {URLSearchParams} query */
function carryPeriod(query) {
  const period = { since: query.get("since"), until: query.get("until") };
  for (const link of document.querySelectorAll("nav a")) {
    const [page = ""] = link.getAttribute("data-pages")?.split(" ") ?? [];
    link.setAttribute("href", to(page, period));
  }
}

/** What is under the pointer stays there, whatever grows above it. @param {Child} content @param {boolean} isAskedFor */
function update(content, isAskedFor) {
  const pointedAt = [...document.querySelectorAll("main :hover")].at(-1);
  const top = pointedAt?.getBoundingClientRect().top ?? 0;
  const outcome = { isAskedFor, isIncomplete: false };
  patchChildren(part("main"), [...el("div", {}, content).childNodes], outcome);
  shown.isIncomplete = outcome.isIncomplete;
  if (pointedAt?.isConnected && !isAskedFor) scrollBy(0, pointedAt.getBoundingClientRect().top - top);
}

/** Scrolls a list to its chosen row, and leaves the page where it is. */
function revealChoice() {
  for (const list of document.querySelectorAll(".tall")) {
    const chosen = list.querySelector("[aria-current]");
    if (!chosen) continue;
    const offset = chosen.getBoundingClientRect().top - list.getBoundingClientRect().top;
    if (offset < 0 || offset > list.clientHeight) list.scrollTop += offset - list.clientHeight / 2;
  }
}

async function pulse() {
  const isWatched = !document.hidden || shown.subject === "";
  if (isWatched) await follow(await load("pulse").catch(() => null));
  setTimeout(pulse, PULSE_MS);
}

/** @param {Views["pulse"] | null} state null if the proxy did not answer */
async function follow(state) {
  const text = state ? `Live, ${state.mode} mode` : "Not connected";
  if (part("#live").textContent !== text) part("#live").textContent = text;
  part("#live").classList.toggle("down", !state);
  if (!state || state.revision === shown.revision) return;
  shown.revision = state.revision;
  clock.zone = state.zone ?? undefined;
  part("#team").hidden = !state.team;
  part("#demo").hidden = !state.demo;
  await render();
}

function catchUp() {
  if (shown.isIncomplete) shown.revision = null;
}

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
part("#theme").addEventListener("click", () => {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
});
addEventListener("pointerdown", (event) => (isPressing = event.button === 0));
for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => (isPressing = false));
for (const move of ["pointerout", "focusout", "selectionchange"]) document.addEventListener(move, catchUp);
addEventListener("hashchange", render);
pulse();
