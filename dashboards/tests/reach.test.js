// Everything that the ledger has can be found, and reads as what it is.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { LOG, openBrowser, visit } from "./harness.js";

const browser = await openBrowser();
after(() => browser.close());

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const region = (page, name) => page.getByRole("region", { name, exact: true });
const link = (within, name) => within.getByRole("link", { name, exact: true });
const BUILD = [["Bash", { command: "make all" }, LOG]];

test("seven days are one span on every page, and that of the report", async (context) => {
  const { bursar, page } = await visit(browser, context);
  bursar.importLog(
    "shop",
    "edge",
    [168.2, 167.8, 150, 1].map((hoursAgo) => ({ hoursAgo, tokens: 1_000_000 })),
  );
  bursar.importLog("shop", "inside", [{ hoursAgo: 160, tokens: 2_000_000 }]);
  bursar.importLog("shop", "outside", [{ hoursAgo: 169, tokens: 4_000_000 }]);
  const { total } = JSON.parse(bursar.run("report", "--since", "7d", "--json"));
  assert.equal(total.requests, 4);
  const assertSum = async (cells) => {
    await cells.first().waitFor({ state: "attached" });
    const sum = (await cells.allTextContents()).reduce((sum, text) => sum + Number(text.slice(1)), 0);
    assert.ok(Math.abs(sum - total.cost_usd) < 0.03, `${sum} is not ${total.cost_usd}`);
  };

  await page.goto(`${bursar.url}/#/?since=all`);
  await link(page, "7 days").click();
  await page.getByText("bursar report --since 7d").waitFor();
  await assertSum(page.locator(".figures strong").first());
  await assertSum(region(page, "Spend").locator("td[data-label=Total]"));
  for (const name of ["Where it went", "Projects", "Models", "Latest sessions"]) {
    await assertSum(region(page, name).locator("b"));
  }
  await link(page, "All 2 →").click();
  await assertSum(region(page, "2 sessions").locator("b"));
});

test("a source leads to its tools, and a tool to all of its files", async (context) => {
  const { bursar, page } = await visit(browser, context);
  bursar.importLog(
    "shop",
    "one",
    times(71, (at) => ({ file: `file${at}.rs` })),
  );
  await page.goto(bursar.url);
  await link(region(page, "Where it went"), "Tool results").click();
  await link(page, "Read").click();
  const files = region(page, "Read").locator("td:first-child");
  await page.getByText("in 70 rows").waitFor();
  const first = await files.allTextContents();
  await link(page, "Next →").click();
  await page.getByText("Page 2 of 2").waitFor();
  assert.equal(new Set([...first, ...(await files.allTextContents())]).size, 70);

  await page.goto(`${bursar.url}/#/session?session=one`);
  await page.locator(".treemap a", { hasText: "file0.rs" }).click();
  await page.getByText("in 70 rows").waitFor();
});

test("advice has a card for each project, with whole lists", async (context) => {
  const { bursar, page } = await visit(browser, context);
  bursar.importLog(
    "shop",
    "one",
    times(25, (at) => ({ file: `shop${at % 12}.rs` })),
  );
  bursar.importLog(
    "blog",
    "two",
    times(3, () => ({ file: "blog.rs" })),
  );
  await page.goto(`${bursar.url}/#/advice`);
  await region(page, "shop").waitFor();
  assert.equal(await region(page, "shop").locator(".items code").count(), 12);
  assert.deepEqual(await region(page, "blog").locator(".items code").allTextContents(), ["blog.rs"]);
});

test("old calls are pointed out, and a chosen period holds from page to page", async (context) => {
  const { bursar, page } = await visit(browser, context);
  bursar.importLog(
    "shop",
    "old",
    times(3, () => ({ hoursAgo: 2400, file: "cart.rs" })),
  );
  await page.goto(`${bursar.url}/#/advice`);
  await region(page, "shop").waitFor();
  await link(page, "7 days").click();
  await page.getByText("Nothing to advise").waitFor();
  await link(page, "Overview").click();
  await page.getByRole("link", { name: "Calls go back to" }).click();
  await region(page, "Spend").waitFor();
  await link(page, "Sources").click();
  await page.getByText("From the first call to now").waitFor();
  await link(page, "Tool results").waitFor();
});

test("every call and every sub-agent of a large session can be reached", async (context) => {
  const { bursar, page } = await visit(browser, context);
  bursar.importLog("shop", "large", [
    ...times(430, () => ({})),
    ...times(20, (at) => ({ agentId: `agent${at}` })),
  ]);
  await page.goto(`${bursar.url}/#/session?session=large`);
  await link(page, "Last").click();
  await link(page, "Call 450").click();
  await region(page, "Call 450").getByText("sub-agent agent19").waitFor();
  await page.getByRole("link", { name: "Sub-agent 14 " }).click();
  await region(page, "Largest items").waitFor();
  await page.getByRole("slider").press("End");
  await region(page, "Call 444").getByText("sub-agent agent13").waitFor();
});

test("last week's dearest session is found by its dates and its cost", async (context) => {
  const { bursar, page } = await visit(browser, context);
  const sessions = { older: [20, 9], cheap: [9, 1], dear: [10, 5], newer: [1, 8] };
  for (const [name, [days, size]] of Object.entries(sessions)) {
    bursar.importLog("shop", name, [{ hoursAgo: 24 * days, tokens: 10_000 * size }]);
  }
  const date = (days) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);
  await page.goto(bursar.url);
  await page.getByLabel("From").fill(date(14));
  await page.getByText(`--since ${date(14)}`).waitFor();
  await page.getByLabel("To", { exact: true }).fill(date(7));
  await page.getByText(`--until ${date(7)}`).waitFor();
  await link(page, "Dearest →").click();
  await link(page, "Cost ↓").waitFor();
  assert.deepEqual(await page.locator("tbody a").allTextContents(), ["dear", "cheap"]);
});

test("a failed call shows its status and the provider's type of error", async (context) => {
  const { bursar, page } = await visit(browser, context);
  bursar.refuse("max_tokens");
  await bursar.call("shop", "one", []);
  await page.goto(`${bursar.url}/#/session?session=one`);
  await region(page, "Calls").getByText("error 400").waitFor();
  await link(page, "Call 1").click();
  assert.match(await region(page, "Call 1").textContent(), /Status400Error typeinvalid_request_error/);
});

test("an edit shows what was sent beside what was got, until its original expires", async (context) => {
  const { bursar, page } = await visit(browser, context);
  await bursar.call("shop", "one", BUILD);
  await bursar.call("shop", "one", [...BUILD, ["Read", { file_path: "a" }, "short"]]);
  await page.goto(`${bursar.url}/#/session?session=one`);
  await link(page, "Call 2").click();
  const card = region(page, "What Bursar changed");
  await card.getByText(/tokens · saved about \$[\d.]+ on this call/).waitFor();
  await page.getByRole("button", { name: "See its 1 edit" }).click();
  await page.keyboard.press("Enter");
  await card.locator(".changed .sent", { hasText: "step 450 of" }).waitFor();
  assert.match(await card.locator(".changed .got").first().textContent(), /^\[bursar: .* left out/);
  bursar.run("purge");
  await page.reload();
  await card.getByText("The original has expired").waitFor();
});

test("an observed session says what would have been done", async (context) => {
  const { bursar, page } = await visit(browser, context);
  await bursar.kill();
  bursar.write("config.toml", 'mode = "observe"');
  await bursar.start();
  await bursar.call("shop", "one", BUILD);
  await page.goto(`${bursar.url}/#/sessions`);
  await page.getByText(/^would be/).waitFor();
  await link(page, "one").click();
  await page.getByText("Bursar only observed this session").waitFor();
  await link(page, "Call 1").click();
  await region(page, "Call 1").getByText("would have cut the output").waitFor();
  assert.equal(await page.locator(".tag.good").count(), 0);
  await region(page, "Calls").getByText("would use trimming").waitFor();
});

test("on a phone no page hides a cell, cuts a text or scrolls sideways", async (context) => {
  const { bursar, page } = await visit(browser, context, "serve", { viewport: { width: 320, height: 640 } });
  const long = "a-project-with-a-very-long-name".repeat(3);
  await bursar.call(long, "s".repeat(90), [["Read", { file_path: `${long}/${long}.rs` }, LOG], ...BUILD]);
  const { calls } = JSON.parse(bursar.run("why", "--json"));
  const pages = [
    "",
    "sessions",
    "sources?source=tool_results&name=Read",
    "advice",
    `session?session=${"s".repeat(90)}&call=${calls[0].id}`,
  ];
  for (const address of pages) {
    await page.goto("about:blank");
    await page.goto(`${bursar.url}/#/${address}`);
    await page.locator("main section").first().waitFor();
    const faults = await page.evaluate(() => {
      const all = [...document.querySelectorAll("body *:not(.treemap *, .plot, .plot *, details *)")];
      const isCut = (element) => element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 16;
      const isHidden = (element) =>
        element.matches("td:not(:empty), th.sortable") && !element.checkVisibility();
      return all
        .filter((element) => isCut(element) || isHidden(element))
        .map((element) => element.outerHTML.slice(0, 80));
    });
    assert.deepEqual(faults, [], address);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320, address);
  }
});

test("the keyboard reaches every link and every box that scrolls", async (context) => {
  const { bursar, page } = await visit(browser, context);
  await bursar.call("shop", "one", BUILD);
  const { calls } = JSON.parse(bursar.run("why", "--json"));
  for (const address of ["", `session?session=one&call=${calls[0].id}`]) {
    await page.goto("about:blank");
    await page.goto(`${bursar.url}/#/${address}`);
    await page.locator(".figures").waitFor();
    const targets = await page.evaluate(() => {
      const scrolls = (element) =>
        getComputedStyle(element).overflowY === "auto" && element.scrollHeight > element.clientHeight;
      const isTarget = (element) => element.matches("a, summary, input, [role=slider]") || scrolls(element);
      const all = [...document.querySelectorAll("main *")].filter(
        (element) => isTarget(element) && element.checkVisibility(),
      );
      window.unreached = new Set(all);
      document.addEventListener("focusin", (event) => window.unreached.delete(event.target));
      return all.length;
    });
    for (let presses = 0; presses < targets + 25; presses++) await page.keyboard.press("Tab");
    assert.deepEqual(
      await page.evaluate(() => [...window.unreached].map((element) => element.outerHTML)),
      [],
    );
  }
});
