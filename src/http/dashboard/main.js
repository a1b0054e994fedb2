// Keeps the page up to date.
import { showActivity } from "./activity.js";
import { fetchReport, fetchStats } from "./api.js";
import { showCatalog } from "./catalog.js";
import { byId, field, html, show } from "./dom.js";
import { counted, messageOf } from "./format.js";
import { showMoney, showTraffic } from "./traffic.js";
import { tryRequest } from "./trial.js";

/** @typedef {import("./api.js").Stats} Stats */

const REFRESH_MS = 2000;
const REPORT_MS = 30000; // the report reads every tool's row
const SETTLING_MS = 6000; // clusters follow a moment after a backend changes
const RANGES = [...byId("range").children].map((option) => option.getAttribute("value") ?? "");

/** @type {Stats | undefined} */
let latest;
const report = { due: 0, backends: "", changedAt: 0 };

/** @param {(string | false)[]} notices */
const notify = (notices) =>
  show("notices", notices, (all) => all.map((text) => text && html("p", "notice", text)));

/** @param {Stats} stats */
function noticesOf({ recording, queue, dropped }) {
  return [
    !recording && "Recording is off (“telemetry” in the config), so new calls do not appear here.",
    queue.failing &&
      `The store is not taking records. Waiting: ${queue.waiting}. Dropped by this process: ${queue.dropped}.`,
    dropped > 0 &&
      `${counted(dropped, "record")} could not be written in this period, so the figures are too low.`,
  ];
}

/** @param {Stats} stats */
async function refreshReport(stats) {
  const now = Date.now();
  const backends = JSON.stringify(stats.backends);
  if (backends !== report.backends) Object.assign(report, { backends, changedAt: now });
  if (now < report.due && now > report.changedAt + SETTLING_MS) return;
  showCatalog(await fetchReport());
  report.due = now + REPORT_MS;
}

async function refresh() {
  const range = field("range").value;
  try {
    const stats = await fetchStats(range);
    if (range !== field("range").value) return;
    latest = stats;
    showTraffic(stats);
    showActivity(stats);
    await refreshReport(stats);
    notify(noticesOf(stats));
  } catch (error) {
    notify([`The figures are not up to date: ${messageOf(error)}.`]);
  }
}

/** The shortest period that holds any call, so that the page opens on something to see. */
async function firstRange() {
  for (const range of RANGES) {
    const stats = await fetchStats(range).catch(() => undefined);
    if (!stats) break;
    if (stats.find_calls + stats.invoke_calls + stats.route_calls) return range;
  }
  return RANGES[0];
}

byId("range").addEventListener("change", () => {
  history.replaceState(null, "", `#${field("range").value}`);
  refresh();
});
for (const id of ["price", "turns"]) byId(id).addEventListener("input", () => latest && showMoney(latest));
byId("trial").addEventListener("submit", (event) => {
  event.preventDefault();
  tryRequest();
});

field("range").value = RANGES.find((range) => `#${range}` === location.hash) ?? (await firstRange());
await refresh();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (field("live").checked && !document.hidden) await refresh();
}
