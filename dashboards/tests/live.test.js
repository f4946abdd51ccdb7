// An open page follows what happens, and nothing moves under the hand.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { LOG, openBrowser, visit } from "./harness.js";

const browser = await openBrowser();
after(() => browser.close());

const reads = (count) =>
  Array.from({ length: count }, (_, at) => ["Read", { file_path: `f${at}` }, LOG.slice(at)]);
const callsShown = (page, count) =>
  page.locator(".figures .card:last-child strong", { hasText: new RegExp(`^${count}$`) }).waitFor();

test("scrolling, selection, focus and a click under way all outlast an update", async (context) => {
  const { bursar, page } = await visit(browser, context, "serve", { viewport: { width: 1100, height: 700 } });
  bursar.importLog(
    "shop",
    "one",
    Array.from({ length: 60 }, () => ({})),
  );
  await page.goto(`${bursar.url}/#/session?session=one`);
  const target = page.getByRole("link", { name: "Call 40", exact: true });
  await target.focus();
  await target.hover();
  await page
    .locator(".figures strong")
    .first()
    .evaluate((figure) => getSelection().selectAllChildren(figure));
  const state = () =>
    page.evaluate(() => ({
      selected: String(getSelection()),
      focused: document.activeElement.textContent,
      list: document.querySelector(".calls").scrollTop,
      pointedAt: [...document.querySelectorAll(":hover")].at(-1).textContent,
    }));
  const before = await state();
  const place = await target.boundingBox();
  assert.ok(before.list > 0 && before.selected.startsWith("$"));
  await bursar.call("shop", "one", reads(1));
  await callsShown(page, 61);
  assert.deepEqual(await state(), before);
  assert.deepEqual(await target.boundingBox(), place);

  await page.mouse.down();
  const updated = page.waitForResponse(/data\/session/);
  await bursar.call("shop", "one", reads(2));
  await updated;
  await page.mouse.up();
  await page.getByRole("region", { name: "Call 40" }).waitFor();
  await callsShown(page, 62);
});

test("a list keeps its order under the pointer, and catches up when that leaves", async (context) => {
  const { bursar, page } = await visit(browser, context);
  for (const session of ["first", "second"]) await bursar.call("shop", session, []);
  await page.goto(bursar.url);
  const names = page.locator("tbody a");
  await names.first().hover();
  await bursar.call("shop", "first", reads(1));
  await callsShown(page, 3);
  assert.deepEqual(await names.allTextContents(), ["second", "first"]);
  await page.mouse.move(0, 0);
  await names.first().getByText("first").waitFor();
});

test("an open page follows a repository's budget, an import, midnight and a restart", async (context) => {
  const { bursar, page } = await visit(browser, context);
  await page.goto(`${bursar.url}/#/?since=today`);
  bursar.write("shop/.bursar.toml", "[[budgets]]\nusd = 7\n");
  await bursar.call("shop", "one", [], `<cwd>${bursar.home}/shop</cwd>`);
  const budgets = page.getByRole("region", { name: "Budgets" });
  await budgets.getByText("From .bursar.toml").waitFor();
  bursar.write("shop/.bursar.toml", "[[budgets]]\nusd = 3\n");
  await budgets.getByText("of $3.00").waitFor();

  bursar.importLog("blog", "two", [{}]);
  await callsShown(page, 2);
  bursar.write("clock", String(24 * 3600));
  await page.getByText("No calls in this period").waitFor();

  await bursar.kill();
  await page.getByText("Not connected").waitFor();
  bursar.write("config.toml", 'mode = "lossless"\n[[budgets]]\nproject = "blog"\nusd = 11');
  await bursar.start();
  await page.getByText("Live, lossless mode").waitFor();
  await budgets.getByText("of $11.00").waitFor();
});
