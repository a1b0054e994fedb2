// usage: .deps/node/bin/node bench/dashboard.js SUITE
// Times the dashboard's views in Chromium on a suite's catalog, from a change of address to the frame after the
// view is drawn. The same is timed on the suite's first server alone, in turns, so that load hits both alike.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const ROUNDS = 21;
const QUIET_SECONDS = 10;
const binary = join(import.meta.dirname, "../build/switchboard");
const scratch = mkdtempSync(join(tmpdir(), "switchboard-dashboard-"));
const { servers } = JSON.parse(readFileSync(join(process.argv[2], "catalog.json"), "utf8"));
const VIEWS = {
  "list of tools": "tools",
  "search, a common word": "tools?q=list",
  "search, no match": "tools?q=no+such+wording+anywhere",
  "one server": `tools?server=${servers[0].id}`,
  "one tool": `tool?id=${servers[0].id}.${servers[0].tools[0].name}`,
  backends: "backends",
  review: "review",
};

function startDashboard(name, catalog) {
  const folder = join(scratch, name);
  mkdirSync(folder);
  const entries = catalog.map((server) => {
    const path = join(folder, `server-${server.id}.json`);
    writeFileSync(path, JSON.stringify(server));
    return [server.id, { command: "python3", args: ["-S", join(import.meta.dirname, "stand_in.py"), path] }];
  });
  const options = ["--config", join(folder, "config.json"), "--state-dir", join(folder, "state")];
  writeFileSync(options[1], JSON.stringify({ mcpServers: Object.fromEntries(entries) }));
  execFileSync(binary, ["mcp", "list", "--wait", "1200", ...options], { stdio: "ignore" });
  return spawn(binary, ["dashboard", ...options], { stdio: ["ignore", "pipe", "ignore"] });
}

// A process that starts lists each backend again, which with hundreds of commands would be all that is timed.
async function untilQuiet({ pid }) {
  for (let quiet = 0; quiet < QUIET_SECONDS; await sleep(1000))
    quiet = spawnSync("pgrep", ["-P", String(pid)]).stdout.length ? 0 : quiet + 1;
}

// It runs in the page. A view is busy from when it is entered until it is drawn.
const timeView = (address) =>
  new Promise((resolve) => {
    const view = document.getElementById(`view-${address.split("?")[0]}`);
    const began = performance.now();
    const watcher = new MutationObserver(() => {
      if (view.hasAttribute("aria-busy")) return;
      watcher.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - began)));
    });
    watcher.observe(view, { attributeFilter: ["aria-busy"] });
    location.hash = address;
  });

const median = (values) => Math.round(values.toSorted((a, b) => a - b)[values.length >> 1]);

const catalogs = { whole: servers, first_server: servers.slice(0, 1) };
const processes = Object.entries(catalogs).map(([name, catalog]) => startDashboard(name, catalog));
const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
try {
  const pages = [];
  for (const dashboard of processes) {
    const page = await browser.newPage();
    await page.goto(String(await once(dashboard.stdout, "data")).trim());
    await page.waitForSelector("#totals dd");
    await untilQuiet(dashboard);
    pages.push(page);
  }
  const times = Object.fromEntries(Object.keys(VIEWS).map((name) => [name, pages.map(() => [])]));
  for (let round = 0; round < ROUNDS; round++)
    for (const [name, address] of Object.entries(VIEWS))
      for (const [place, page] of pages.entries())
        times[name][place].push(await page.evaluate(timeView, address));
  console.log("tools:", ...Object.values(catalogs).map((all) => all.flatMap(({ tools }) => tools).length));
  const rows = Object.entries(times).map(([name, [whole, first]]) => [
    name,
    { whole_ms: median(whole), first_server_ms: median(first) },
  ]);
  console.table(Object.fromEntries(rows));
} finally {
  await browser.close();
  await Promise.all(processes.map((dashboard) => dashboard.kill() && once(dashboard, "exit")));
  rmSync(scratch, { recursive: true });
}
