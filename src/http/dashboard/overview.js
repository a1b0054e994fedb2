// The first view: what needs attention, the traffic, misses, the tools most called and route decisions.
import { fetchStats } from "./api.js";
import { describeScope, isTroubled } from "./backends.js";
import {
  address,
  badge,
  byId,
  empty,
  field,
  html,
  joined,
  keyed,
  link,
  show,
  table,
  toolLink,
} from "./dom.js";
import { counted, duration, moment, percent, whole } from "./format.js";
import { showMoney, showTraffic } from "./traffic.js";
import { describeAnswer, describeRequest } from "./words.js";

/** @typedef {import("./api.js").Stats} Stats */

const TROUBLED_NAMED = 5;
const RANGES = [...byId("range").children].map((option) => option.getAttribute("value") ?? "");

/** @type {Stats | undefined} */
let latest;
/** @type {string | undefined} */
let lastRange;

/** @param {Stats} stats */
function showAttention({ backends, held_tools, recording, queue, dropped }) {
  const troubled = backends.filter(isTroubled);
  const named = troubled
    .slice(0, TROUBLED_NAMED)
    .map((backend) =>
      html(
        "span",
        "",
        link(address("backends", { q: backend.server_id }), backend.server_id),
        ` ${describeScope(backend)}`,
      ),
    );
  const rest =
    troubled.length > TROUBLED_NAMED && link(address("backends"), `${troubled.length - TROUBLED_NAMED} more`);
  const notices = [
    !recording && "Recording is off (“telemetry” in the config), so new calls do not appear here.",
    queue.failing &&
      `The store is not taking records. Waiting: ${queue.waiting}. Dropped by this process: ${queue.dropped}.`,
    dropped > 0 &&
      `${counted(dropped, "record")} could not be written in this period, so the figures are too low.`,
  ];
  show(
    "attention",
    troubled.length > 0 && html("p", "notice failure", ...joined([...named, rest])),
    held_tools > 0 &&
      html(
        "p",
        "notice",
        link(address("review"), `${counted(held_tools, "tool is", "tools are")} held for approval`),
      ),
    !backends.length && html("p", "notice", "No backends yet. ", link(address("backends"), "Add one"), "."),
    ...notices.map((text) => text && html("p", "notice", text)),
  );
}

/** @param {Stats["top_tools"]} tools */
function buildTopTools(tools) {
  if (!tools.length) return empty("No tool was called in this period.");
  /** @param {import("./api.js").ToolUse} use */
  const failures = (use) =>
    use.failures
      ? link(address("activity", { tool: use.tool_id, outcome: "failed" }), whole(use.failures))
      : "0";
  return table(tools, [
    ["Tool", "", (use) => toolLink(use.tool_id)],
    ["Calls", "number", (use) => whole(use.calls)],
    ["Failed", "number", failures],
    ["After a search", "number wide-only", (use) => percent(use.after_search / use.calls)],
    ["Mean", "number", (use) => duration(use.mean_ms)],
  ]);
}

/** @param {import("./api.js").Miss} miss */
function describeMiss(miss) {
  const text =
    miss.request === undefined
      ? describeRequest(undefined)
      : link(address("try", { search: miss.id }), describeRequest(miss.request || "(Steps alone)"));
  const facts = html(
    "small",
    "",
    ...joined([moment(miss.at), miss.user, html("span", "", ...describeAnswer(miss))]),
  );
  return keyed(miss.id, html("li", "", text, " ", miss.times > 1 && badge(`×${whole(miss.times)}`), facts));
}

/** @param {string} title @param {string} outcome @param {import("./api.js").Misses} misses */
const buildMisses = (title, outcome, { count, latest }) =>
  html(
    "div",
    "",
    html(
      "h4",
      "",
      `${title} `,
      badge(whole(count), count ? "warn" : ""),
      " ",
      count > 0 && link(address("activity", { outcome }), "See all"),
    ),
    count ? html("ul", "", ...latest.map(describeMiss)) : empty("None."),
  );

/** @param {Stats["routes"]} routes */
function buildRoutes({ presets, latest }) {
  if (!latest.length) return [empty("The front door decided nothing in this period.")];
  const shares = presets.map(({ preset, count }) => badge(`${preset} ${whole(count)}`, "violet"));
  return [
    html("div", "badges", ...shares, link(address("activity", { kind: "route" }), "See all")),
    table(latest, [
      ["When", "short wide-only muted", (route) => moment(route.at)],
      ["User", "sixth", (route) => route.user],
      ["Request", "wide-only", (route) => describeRequest(route.request)],
      ["Preset", "short", (route) => html("strong", "", route.preset)],
      ["By", "short wide-only", (route) => route.via],
      ["Reason", "third", (route) => route.reason ?? html("span", "muted", "Not kept")],
    ]),
  ];
}

/** @param {Stats} stats */
function draw(stats) {
  const { misses } = (latest = stats);
  showAttention(stats);
  showTraffic(stats);
  show("top-tools", buildTopTools(stats.top_tools));
  show(
    "examined",
    misses.examined > 0 &&
      `Among the latest ${counted(misses.examined, "search", "searches")}. Choose one to run it again.`,
  );
  show(
    "misses",
    html(
      "div",
      "columns",
      buildMisses("Nothing found", "missed", misses.nothing_found),
      buildMisses("Found but never called", "never_called", misses.never_called),
      buildMisses("Asked again", "asked_again", misses.asked_again),
    ),
  );
  show("routes", ...buildRoutes(stats.routes));
}

/** The shortest period that holds any call, so that the page opens on something to see. */
async function firstRange() {
  for (const range of RANGES) {
    const stats = await fetchStats(range);
    if (stats.find_calls + stats.invoke_calls + stats.route_calls) return range;
  }
  return RANGES[0];
}

for (const id of ["price", "turns"]) byId(id).addEventListener("input", () => latest && showMoney(latest));

/** @type {import("./main.js").View} */
export const overviewView = {
  everyMs: 1000,
  async load(params) {
    const range = RANGES.find((name) => name === params.get("range")) ?? lastRange ?? (await firstRange());
    const stats = await fetchStats(range);
    return () => {
      lastRange = range;
      field("range").value ||= range;
      draw(stats);
    };
  },
};
