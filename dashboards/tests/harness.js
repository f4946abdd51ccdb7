// A proxy before a mock provider, and a browser.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { chromium } from "playwright-core";

const BURSAR = process.env.BURSAR ?? new URL("../../target/debug/bursar", import.meta.url).pathname;

export const LOG = Array.from({ length: 900 }, (_, line) => `step ${line} of the build is done\n`).join("");

export function openBrowser() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  return chromium.launch({ executablePath });
}

async function startBursar(command = "serve") {
  let refusedField = null;
  const provider = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    if (refusedField && body.includes(refusedField)) {
      const error = { type: "invalid_request_error", message: `${refusedField}: not permitted` };
      response.writeHead(400).end(JSON.stringify({ type: "error", error }));
      return;
    }
    const usage = { input_tokens: Math.ceil(body.length / 4), output_tokens: 50 };
    response.end(JSON.stringify({ type: "message", model: JSON.parse(body).model, content: [], usage }));
  }).listen(0, "127.0.0.1");
  await once(provider, "listening");
  const home = mkdtempSync(join(tmpdir(), "bursar-"));
  const upstream =
    command === "serve" ? [`--upstream=anthropic=http://127.0.0.1:${provider.address().port}`] : [];
  const env = {
    PATH: process.env.PATH,
    TZ: "UTC",
    HOME: home,
    BURSAR_HOME: home,
    BURSAR_TEST_CLOCK: join(home, "clock"),
  };
  let child;
  async function start(port) {
    child = spawn(BURSAR, [command, `--port=${port}`, ...upstream], {
      env,
      stdio: ["ignore", "pipe", "ignore"],
    });
    const [line] = await once(child.stdout, "data");
    return /http:\/\/127\.0\.0\.1:\d+/.exec(line)[0];
  }
  async function kill() {
    child.kill();
    await once(child, "exit");
  }
  const url = await start(0);
  return {
    url,
    home,
    kill,
    start: () => start(new URL(url).port),
    /** Runs a command on the same home, and returns its output. */
    run: (...words) => execFileSync(BURSAR, words, { env, stdio: "pipe" }).toString(),
    write(name, text) {
      mkdirSync(dirname(join(home, name)), { recursive: true });
      writeFileSync(join(home, name), text);
    },
    /** Imports a log of Claude Code's. Each call may give its `hoursAgo`, `tokens`, `file`, and more members for its lines. */
    importLog(project, session, calls) {
      const lines = calls.flatMap(({ hoursAgo = 0, tokens = 1000, file = "a.rs", ...more }, at) => {
        const timestamp = new Date(Date.now() - hoursAgo * 3_600_000 - 9000 + at).toISOString();
        const common = { sessionId: session, cwd: `/src/${project}`, timestamp, ...more };
        const content = [{ type: "tool_use", id: `t${at}`, name: "Read", input: { file_path: file } }];
        const usage = { input_tokens: tokens + 100 * at, output_tokens: 10 };
        const result = { type: "tool_result", tool_use_id: `t${at}`, content: LOG.slice(0, 300) };
        return [
          {
            ...common,
            type: "assistant",
            message: { id: `m${at}`, model: "claude-sonnet-4-6", content, usage },
          },
          { ...common, type: "user", message: { content: [result] } },
        ];
      });
      this.write(
        `.claude/projects/${project}/${session}.jsonl`,
        lines.map((line) => `${JSON.stringify(line)}\n`).join(""),
      );
      this.run("import");
    },
    /** Has the provider refuse each request that holds this field. */
    refuse(field) {
      refusedField = field;
    },
    /** Sends one call whose history is these tool uses, each a tool, its input and its output. */
    async call(project, session, uses, prompt = session) {
      const messages = [{ role: "user", content: prompt }].concat(
        uses.flatMap(([name, input, content], at) => [
          { role: "assistant", content: [{ type: "tool_use", id: `call${at}`, name, input }] },
          { role: "user", content: [{ type: "tool_result", tool_use_id: `call${at}`, content }] },
        ]),
      );
      const path = `/p/${encodeURIComponent(project)}/s/${encodeURIComponent(session)}/anthropic/v1/messages`;
      await fetch(url + path, {
        method: "POST",
        body: JSON.stringify({ model: "claude-sonnet-4-6", max_tokens: 99, messages }),
      });
      await fetch(`${url}/_bursar/tick`, { method: "POST" });
    },
    async stop() {
      await kill();
      provider.close();
      rmSync(home, { recursive: true });
    },
  };
}

/** Opens a page that fails its test on any script error, dialog, or request to another server. */
export async function visit(browser, context, command, options = {}) {
  const bursar = await startBursar(command);
  const page = await browser.newPage(options);
  const faults = [];
  const isFault = (message) => message.type() === "error" && !message.text().includes("ERR_CONNECTION_");
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => isFault(message) && faults.push(message.text()));
  page.on("dialog", () => faults.push("a dialog opened"));
  // The icon in a date field is the browser's own, and comes as data.
  const isOwn = (address) => address.startsWith(bursar.url) || address.startsWith("data:");
  page.on("request", (request) => isOwn(request.url()) || faults.push(request.url()));
  context.after(async () => {
    await page.close();
    await bursar.stop();
    assert.deepEqual(faults, []);
  });
  return { bursar, page };
}
