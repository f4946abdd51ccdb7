// Shows the page that the address names, and shows it again whenever the ledger changes.

import { advice } from "./advice.js";
import { nodes } from "./dom.js";
import { clock, title } from "./format.js";
import { overview } from "./overview.js";
import { here, load } from "./route.js";
import { session } from "./session.js";
import { sessions } from "./sessions.js";
import { empty } from "./widgets.js";

const PULSE_MS = 1500;
const PAGES = new Map(Object.entries({ overview, sessions, session, advice }));

/** @param {string} selector @returns {HTMLElement} */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

const shown = { page: "", revision: /** @type {string | null} */ (null), latest: 0 };

async function render() {
  const [{ page, query }, number] = [here(), ++shown.latest];
  const content = await (PAGES.get(page) ?? overview)(query).catch((error) =>
    empty(
      "This page could not be loaded",
      String(error.message),
      "Check that bursar serve is running, and that the address is whole.",
    ),
  );
  if (number !== shown.latest) return;
  const isNewPage = shown.page !== page;
  replaceKeepingPlace(part("main"), content);
  if (isNewPage && shown.page) {
    scrollTo(0, 0);
    part("main").focus({ preventScroll: true });
  }
  shown.page = page;
  document.title = `${title(page)} · Bursar`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("data-pages")?.split(" ").includes(page) ? "page" : null;
  }
}

/** Keeps the focus, the caret and the list's scroll position. @param {HTMLElement} main @param {Child} content */
function replaceKeepingPlace(main, content) {
  const active = main.contains(document.activeElement) ? document.activeElement : null;
  const key = active?.getAttribute("data-focus");
  const href = active?.getAttribute("href");
  const scrolled = main.querySelector("[data-scroll]")?.scrollTop ?? 0;
  main.replaceChildren(...nodes(content));

  const same = [...main.querySelectorAll("a, [data-focus]")].find((element) =>
    key ? element.getAttribute("data-focus") === key : href && element.getAttribute("href") === href,
  );
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
  if (same instanceof HTMLInputElement && active instanceof HTMLInputElement) {
    same.value = active.value;
    same.setSelectionRange(active.selectionStart, active.selectionEnd);
  }
  const list = main.querySelector("[data-scroll]");
  if (!list) return;
  list.scrollTop = scrolled;
  const offset =
    (list.querySelector("[aria-current]") ?? list).getBoundingClientRect().top -
    list.getBoundingClientRect().top;
  if (key === "context" || !scrolled)
    list.scrollTop += offset < 0 || offset > list.clientHeight ? offset - list.clientHeight / 2 : 0;
}

async function pulse() {
  const state = document.hidden && shown.page ? undefined : await load("pulse").catch(() => null);
  if (state !== undefined) {
    const text = state ? `Live, ${state.mode} mode` : "Not connected";
    if (part("#live").textContent !== text) part("#live").textContent = text;
    part("#live").classList.toggle("down", !state);
  }
  if (state && state.revision !== shown.revision) {
    shown.revision = state.revision;
    clock.zone = state.zone ?? undefined;
    part("#demo").hidden = !state.demo;
    await render();
  }
  setTimeout(pulse, PULSE_MS);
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
addEventListener("hashchange", render);
pulse();
