// The team's page, on a PostgreSQL that the test starts.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { openBrowser, visit } from "./harness.js";

/** Debian keeps the server's programs off the PATH. */
const VERSIONS = "/usr/lib/postgresql";
/** PostgreSQL does not run as root. */
const OWNER = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

const browser = await openBrowser();
after(() => browser.close());

function startPostgres(context) {
  const folder = mkdtempSync(join(tmpdir(), "postgres-"));
  if (OWNER.uid) chownSync(folder, OWNER.uid, OWNER.gid);
  const programs = existsSync(VERSIONS) ? join(VERSIONS, readdirSync(VERSIONS).sort().at(-1), "bin") : "";
  const control = (...words) =>
    execFileSync(join(programs, "pg_ctl"), [...words, "-D", "data"], {
      ...OWNER,
      cwd: folder,
      stdio: "ignore",
    });
  const stop = () => existsSync(join(folder, "data/postmaster.pid")) && control("stop", "-m", "immediate");
  control("init", "-o", "--no-sync -U postgres -E UTF8 --locale=C");
  control("start", "-o", `-h '' -k ${folder}`);
  context.after(() => {
    stop();
    rmSync(folder, { recursive: true });
  });
  return { url: `postgres://postgres@/postgres?host=${folder}`, stop };
}

test("the team's page shows members, projects and budgets as text, and an outage", async (context) => {
  const { bursar, page } = await visit(browser, context);
  const postgres = startPostgres(context);
  const link = page.getByRole("link", { name: "Team" });
  await page.goto(bursar.url);
  await page.getByText("No calls in this period").waitFor();
  assert.equal(await link.isVisible(), false);

  const name = "<img src=x onerror=alert(1)>";
  bursar.run("team", "init", postgres.url, "--name", name);
  bursar.run("budget", "set", "--team", "shop", "200", "--per", "month");
  await bursar.call("shop", "one", []);
  await bursar.call("docs", "two", []);
  await link.click();
  const card = (title) => page.getByRole("region", { name: title });
  assert.match(await card("Team budgets").innerText(), /shop, per month\s+\$0\.00\d+ of \$200/);
  await card("Members").getByRole("link", { name }).click();
  await page.getByRole("heading", { name: `Team: ${name}` }).waitFor();
  await card("Projects").getByRole("link", { name: "docs" }).click();
  await card("Projects").getByRole("link", { name: "shop" }).waitFor({ state: "detached" });

  postgres.stop();
  await page.getByRole("link", { name: "Today" }).click();
  await page.getByText("cannot reach the team's database").waitFor();
});
