import assert from "node:assert/strict";
import { after, test } from "node:test";
import { LOG, openBrowser, visit } from "./harness.js";

const HOSTILE = `<img src=x onerror=alert(1)>"'&#`;
const browser = await openBrowser();
after(() => browser.close());

test("clicks lead from the overview to a call, and hostile names stay text", async (context) => {
  const { bursar, page } = await visit(browser, context);
  const uses = [
    ["Read", { file_path: `${HOSTILE}.rs` }, LOG],
    ["Bash", { command: "make all" }, LOG + "end"],
  ];
  for (const count of [0, 1, 2]) await bursar.call(HOSTILE, `s${HOSTILE}`, uses.slice(0, count));
  const response = await page.goto(bursar.url);
  assert.match(response.headers()["content-security-policy"], /default-src 'none'; script-src 'self'/);

  await page.getByRole("region", { name: "Projects" }).getByRole("link", { name: HOSTILE }).click();
  await page.getByRole("heading", { name: HOSTILE }).waitFor();
  await page.getByRole("region", { name: "Latest sessions" }).getByRole("link", { name: "s<img" }).click();
  assert.equal(await page.locator(".treemap p").first().textContent(), `${HOSTILE}.rs · Read`);
  await page.getByRole("link", { name: "Call 3" }).click();
  const call = page.getByRole("region", { name: "Call 3" });
  assert.match(await call.textContent(), /cut the output of Bash make all from \d+ to \d+ tokens/);
  assert.equal(await page.locator("main img").count(), 0);

  const link = page.url();
  await page.goto("about:blank");
  await page.goto(link);
  await call.waitFor();
});

test("an empty page says what to do, and fills as an agent works", async (context) => {
  const { bursar, page } = await visit(browser, context);
  await page.goto(bursar.url);
  await page.getByText(`ANTHROPIC_BASE_URL=${bursar.url}/anthropic`).waitFor();
  await page.getByText("bursar import").waitFor();
  await bursar.call("shop", "first", []);
  await page.getByRole("link", { name: "first" }).waitFor();
  await page.goto(`${bursar.url}/#/session?session=missing`);
  await page.getByText("There is no such session").waitFor();
});

test("the overview says which lever is turned off, for whom and until when", async (context) => {
  const { bursar, page } = await visit(browser, context);
  bursar.refuse("cache_control");
  for (const file_path of ["a", "b"]) await bursar.call("shop", file_path, [["Read", { file_path }, LOG]]);
  await page.goto(bursar.url);
  const notice = await page.locator("main .notice").textContent();
  assert.match(notice, /^Turned off for claude-sonnet-4-6 at anthropic: markers, as /);
  // On New Year's Eve the end falls in another year, which the page then names.
  assert.match(notice, / in shop, until \w{3} \d+, (\d{4}, )?\d\d:\d\d\.$/);
});

test("an open overview warns of a budget, tells of its refusals, and follows an extension", async (context) => {
  const { bursar, page } = await visit(browser, context);
  await bursar.call(HOSTILE, "one", [["Read", { file_path: "a" }, LOG]]);
  await page.goto(bursar.url);
  const card = page.getByRole("region", { name: "Budgets" });
  await card.getByText("None yet").waitFor();
  bursar.run("budget", "set", HOSTILE, "0.025");
  const notice = page.locator("main .notice");
  await notice.getByText("Budget warning").waitFor();

  await bursar.call(HOSTILE, "one", [["Read", { file_path: "b" }, LOG]]);
  await notice.getByText("Refused 1 call").waitFor();
  assert.match(await notice.locator("code").textContent(), /^bursar budget extend .* 1 --per day$/);
  assert.match(await card.textContent(), /Refusing calls\..*the budget had no room/);

  bursar.run("budget", "extend", HOSTILE, "500");
  await notice.waitFor({ state: "detached" });
  await page.getByRole("link", { name: "one", exact: true }).click();
  await notice.getByText("has no room for it").waitFor();
  assert.equal(await page.locator("main img").count(), 0);
});

test("sessions can be searched, sorted and opened by keyboard", async (context) => {
  const { bursar, page } = await visit(browser, context);
  await bursar.call("shop", "dear", []);
  await bursar.call("shop", "dear", [["Read", { file_path: "a" }, LOG]]);
  await bursar.call("blog", "cheap", []);
  await page.goto(`${bursar.url}/#/sessions`);
  const names = page.locator("tbody a");
  await names.first().waitFor();
  assert.deepEqual(await names.allTextContents(), ["cheap", "dear"]);
  await page.getByRole("link", { name: "Cost" }).press("Enter");
  await page.getByRole("link", { name: "Cost ↓" }).waitFor();
  assert.deepEqual(await names.allTextContents(), ["dear", "cheap"]);

  await page.getByRole("searchbox").pressSequentially("shop", { delay: 30 });
  await page.getByRole("heading", { name: "1 session" }).waitFor();
  assert.equal(await page.getByRole("searchbox").inputValue(), "shop");
  await names.first().press("Enter");
  await page.getByRole("slider").press("End");
  await page.getByRole("region", { name: "Call 2" }).waitFor();
  await page.keyboard.press("ArrowLeft");
  await page.getByRole("region", { name: "Call 1" }).waitFor();
});

test("the demo is labelled, fits a phone, and switches from dark to light", async (context) => {
  const { bursar, page } = await visit(browser, context, "demo", {
    viewport: { width: 360, height: 740 },
    colorScheme: "dark",
  });
  await page.goto(bursar.url);
  await page.getByText("everything here is made up").waitFor();
  const steps = [
    [page.locator("tbody a").first(), ".treemap"],
    [page.getByRole("link", { name: "Advice" }), ".findings"],
    [page.getByRole("link", { name: "Sessions" }), "input[type=search]"],
    [page.getByRole("link", { name: "Sources", exact: true }), "[aria-label='All sources']"],
    [page.getByRole("link", { name: "Overview" }), ".bars"],
  ];
  for (const [link, content] of steps) {
    await link.click();
    await page.locator(content).first().waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, content);
  }
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(16, 19, 18)");
  await page.getByRole("button", { name: "light and dark" }).click();
  assert.equal(await background(), "rgb(246, 245, 241)");
});
