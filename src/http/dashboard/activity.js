// Backends, the tools most called, misses and route decisions.
import { badge, empty, folded, html, list, scrolling, show, table } from "./dom.js";
import { counted, duration, moment, percent, whole } from "./format.js";

/** @typedef {import("./api.js").Stats} Stats */

/** @type {Record<string, string>} */
const STATE_TONES = {
  ready: "good",
  down: "bad",
  failed: "bad",
  sign_in: "warn",
  starting: "blue",
  indexing: "blue",
};

/** @param {string | undefined} text */
const request = (text) => (text === undefined ? html("span", "muted", "Request text is not kept") : text);

/** @param {import("./api.js").Backend} backend */
function describeBackend({ server_id, transport, user, channel, error, stderr }) {
  const owner = user ? `, user ${user}` : channel ? `, channel ${channel}` : "";
  return [
    html("strong", "", server_id),
    html("small", "", ` ${transport}${owner}`),
    error && html("p", "bad", error),
    error && stderr && folded("Standard error", stderr),
  ];
}

/** Those in trouble come first. @param {Stats["backends"]} backends */
function buildBackends(backends) {
  if (!backends.length) return [empty("No backends yet. Add one with “switchboard mcp add”.")];
  const rows = [...backends].sort((a, b) => Number(Boolean(b.error)) - Number(Boolean(a.error)));
  const all = table(rows, [
    ["Server", "", describeBackend],
    ["State", "short", ({ state }) => badge(state.replace("_", " "), STATE_TONES[state])],
    ["Tools", "number", ({ tools }) => whole(tools)],
  ]);
  return [scrolling("Backends", all)];
}

/** @param {Stats["top_tools"]} tools */
function buildTopTools(tools) {
  if (!tools.length) return [empty("No tool was called in this period.")];
  return [
    table(tools, [
      ["Tool", "", (use) => html("code", "", use.tool_id)],
      ["Calls", "number", (use) => whole(use.calls)],
      ["Failed", "number", (use) => html("span", use.failures ? "bad" : "", whole(use.failures))],
      ["After a search", "number wide-only", (use) => percent(use.after_search / use.calls)],
      ["Mean", "number", (use) => duration(use.mean_ms)],
    ]),
  ];
}

/** @param {import("./api.js").Miss} miss */
function describeMiss(miss) {
  const answer = miss.tools.join(", ") || (miss.outcome === "clarify" ? "asked a question" : "no tool fits");
  const facts = [moment(miss.at), miss.user, answer].filter(Boolean);
  return [
    html("bdi", "", request(miss.request)),
    " ",
    miss.times > 1 && badge(`×${whole(miss.times)}`),
    html("small", "", facts.join(" · ")),
  ];
}

/** @param {[string, import("./api.js").Misses][]} kinds */
function buildMisses(kinds) {
  const columns = kinds.map(([title, { count, latest }]) =>
    html(
      "div",
      "",
      html("h3", "", `${title} `, badge(whole(count), count ? "warn" : "")),
      count ? list(latest, describeMiss) : empty("None."),
    ),
  );
  return [html("div", "columns", ...columns)];
}

/** @param {Stats["routes"]} routes */
function buildRoutes({ presets, latest }) {
  if (!latest.length) return [empty("The front door decided nothing in this period.")];
  return [
    html(
      "div",
      "badges",
      ...presets.map(({ preset, count }) => badge(`${preset} ${whole(count)}`, "violet")),
    ),
    table(latest, [
      ["When", "short wide-only muted", (route) => moment(route.at)],
      ["User", "sixth", (route) => route.user],
      ["Request", "wide-only", (route) => request(route.request)],
      ["Preset", "short", (route) => html("strong", "", route.preset)],
      ["By", "short wide-only", (route) => route.via],
      ["Reason", "third", (route) => route.reason ?? html("span", "muted", "Not kept")],
    ]),
  ];
}

/** @param {Stats} stats */
export function showActivity({ backends, top_tools, misses, routes }) {
  show("backends", backends, buildBackends);
  show("top-tools", top_tools, buildTopTools);
  show("examined", misses.examined, (count) => [
    count > 0 && `Among the latest ${counted(count, "search", "searches")}`,
  ]);
  /** @type {[string, import("./api.js").Misses][]} */
  const kinds = [
    ["Nothing found", misses.nothing_found],
    ["Found but never called", misses.never_called],
    ["Asked again", misses.asked_again],
  ];
  show("misses", kinds, buildMisses);
  show("routes", routes, buildRoutes);
}
