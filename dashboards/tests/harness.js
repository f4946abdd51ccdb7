// A proxy before a mock provider, and a browser.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";

const BURSAR = process.env.BURSAR ?? new URL("../../target/debug/bursar", import.meta.url).pathname;

export function openBrowser() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  return chromium.launch({ executablePath });
}

export async function startBursar(command = "serve") {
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
  const child = spawn(BURSAR, [command, "--port=0", ...upstream], {
    env: { ...process.env, BURSAR_HOME: home },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const [line] = await once(child.stdout, "data");
  const url = /http:\/\/127\.0\.0\.1:\d+/.exec(line)[0];
  return {
    url,
    /** Runs a command on the same home. */
    run(...words) {
      execFileSync(BURSAR, words, { env: { ...process.env, BURSAR_HOME: home } });
    },
    /** Has the provider refuse each request that holds this field. */
    refuse(field) {
      refusedField = field;
    },
    /** Sends one call whose history is these tool uses, each a tool, its input and its output. */
    async call(project, session, uses) {
      const messages = [{ role: "user", content: "Go." }].concat(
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
      child.kill();
      await once(child, "exit");
      provider.close();
      rmSync(home, { recursive: true });
    },
  };
}
