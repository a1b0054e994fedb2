// usage: .deps/node/bin/node bench/screenshot.js OUTPUT.png [MINUTES]
// Takes docs/dashboard.png: sends the real binary a scripted mix of searches and calls on the three reference
// servers, for long enough to fill the plots, and photographs the dashboard.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const [output, minutes = "10"] = process.argv.slice(2);
const root = join(import.meta.dirname, "..");
const binary = join(root, "build/switchboard");
const files = join(root, "examples/files");
const folder = mkdtempSync(join(tmpdir(), "switchboard-screenshot-"));
const options = ["--config", join(folder, "config.json"), "--state-dir", join(folder, "state")];

// Each is a request, its steps, and the arguments for the first tool that comes back.
const TASKS = [
  ["what do my notes say?", ["read a text file"], { path: join(files, "notes.txt") }],
  ["what is in this folder?", ["list the files in a directory"], { path: files }],
  ["how big is notes.txt?", ["get a file's size and metadata"], { path: join(files, "notes.txt") }],
  ["find the text files", ["search for files by pattern"], { path: files, pattern: "*.txt" }],
  ["what do we know about the launch?", ["search the knowledge graph"], { query: "launch" }],
  ["what is 17 plus 25?", ["add two numbers"], { a: 17, b: 25 }],
  [
    "remember the people in my notes",
    ["read a text file", "create entities in the knowledge graph"],
    { path: join(files, "notes.txt") },
  ],
  ["show me the whole memory", ["read the entire knowledge graph"], {}],
  ["book a flight to Lisbon", ["book a flight"]],
  ["do the usual", []],
];

const reference = (name, ...args) => ({
  command: process.execPath,
  args: [join(root, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
  env: { MEMORY_FILE_PATH: join(folder, "memory.jsonl") },
});

async function post(url, body) {
  const headers = { "Content-Type": "application/json", Accept: "application/json" };
  return (await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

async function work(url, [request, steps, args]) {
  const call = async (name, given) =>
    (
      await post(`${url}/mcp`, {
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name, arguments: given },
      })
    ).result;
  if (Math.random() < 0.3) await post(`${url}/route`, { request, user: "demo" });
  const [tool] = (await call("find_tools", { request, steps })).structuredContent.tools;
  if (tool && args && Math.random() < 0.9) await call("invoke", { tool_id: tool.tool_id, args });
}

async function listening(server) {
  for (let log = ""; ;) {
    log += await once(server.stderr, "data");
    const url = log.match(/listening on (\S+)/)?.[1];
    if (url) return url;
  }
}

async function photograph(url) {
  const link = execFileSync(binary, ["dashboard", "--link-to", url, ...options], { encoding: "utf8" });
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({ viewport: { width: 1200, height: 760 } });
  await page.goto(link.trim());
  await page.waitForSelector("#totals dd");
  await page.screenshot({ path: output });
  await browser.close();
}

const mcpServers = {
  files: reference("filesystem", files),
  memory: reference("memory"),
  everything: reference("everything", "stdio"),
};
writeFileSync(options[1], JSON.stringify({ mcpServers }));
execFileSync(binary, ["mcp", "list", ...options]);
const server = spawn(binary, ["serve", "--listen", "127.0.0.1:0", ...options]);
try {
  const url = await listening(server);
  for (const end = Date.now() + minutes * 60000; Date.now() < end;) {
    await work(url, TASKS[Math.floor(Math.random() * TASKS.length)]);
    await sleep(Math.random() * (700 + 400 * Math.sin(Date.now() / 45000)));
  }
  await photograph(url);
} finally {
  server.kill();
  await once(server, "exit");
  rmSync(folder, { recursive: true });
}
