// The log of searches, calls and route decisions.
import { fetchActivity } from "./api.js";
import {
  address,
  badge,
  byId,
  empty,
  folded,
  html,
  joined,
  keyed,
  link,
  option,
  pager,
  show,
  toolLink,
} from "./dom.js";
import { duration, moment } from "./format.js";
import { badgeOf, CALL_OUTCOMES, describeAnswer, describeRequest } from "./words.js";

/** @typedef {import("./dom.js").Child} Child */

const REQUEST_CHARS = 300;

/** @param {string | undefined} request */
function describeLongRequest(request) {
  const letters = [...(request ?? "")];
  if (!request || letters.length <= REQUEST_CHARS) return [describeRequest(request)];
  return [
    describeRequest(`${letters.slice(0, REQUEST_CHARS).join("")}…`),
    folded("The rest of the request", request),
  ];
}

/** @param {import("./api.js").SearchEntry} search @returns {Child[]} */
function describeSearch(search) {
  const { outcome, steps, blocked } = search;
  const state =
    outcome === "found"
      ? badge("found", "good")
      : outcome === "clarify"
        ? badge("question", "warn")
        : blocked?.some(({ id }) => id.includes("."))
          ? badge("blocked", "bad")
          : badge("nothing", "warn");
  const [request, rest] = describeLongRequest(search.request);
  return [
    html(
      "div",
      "",
      html("strong", "", search.widen ? "Wider search " : "Search "),
      state,
      " ",
      request,
      " ",
      search.cut && badge("cut when recorded"),
    ),
    rest,
    Boolean(steps?.length) && html("div", "steps muted", ...(steps ?? []).map((step) => html("p", "", step))),
    html("p", "", ...describeAnswer(search)),
  ];
}

/** @param {import("./api.js").CallEntry} call @returns {Child[]} */
const describeCall = ({ outcome, tool_id, server_id }) => [
  html(
    "div",
    "",
    html("strong", "", "Call "),
    badgeOf(CALL_OUTCOMES, outcome),
    " ",
    tool_id ? toolLink(tool_id) : server_id && `to ${server_id}`,
  ),
  CALL_OUTCOMES[outcome]?.[2] && html("p", "", CALL_OUTCOMES[outcome][2]),
];

/** @param {import("./api.js").RouteEntry} route @returns {Child[]} */
function describeRoute({ preset, via, request, reason }) {
  const [start, rest] = describeLongRequest(request);
  return [
    html("div", "", html("strong", "", "Route "), badge(preset ?? "", "violet"), " ", start),
    rest,
    html("p", "", `By ${via}`, reason && `: ${reason}`),
  ];
}

/** @param {import("./api.js").Activity["entries"][number]} entry */
function describeEntry(entry) {
  const { kind, user, channel, token_id } = entry;
  const facts = [
    moment(entry.at, true),
    user ? link(address("activity", { user }), user) : token_id && `token ${token_id}`,
    channel && `channel ${channel}`,
    kind !== "route" && entry.preset && `preset ${entry.preset}`,
    duration(entry.ms),
    kind === "search" && entry.degraded && "a fallback answered",
    kind === "search" && entry.called && "led to a call",
    kind === "call" &&
      entry.search_id !== undefined &&
      link(address("activity", { id: entry.search_id }), "its search"),
  ];
  const body =
    kind === "search" ? describeSearch(entry) : kind === "call" ? describeCall(entry) : describeRoute(entry);
  const replay =
    kind === "search" &&
    entry.request !== undefined &&
    link(address("try", { search: entry.id }), "Run again");
  return keyed(
    entry.id,
    html("li", "item", html("div", "", ...body, html("small", "", ...joined(facts))), replay),
  );
}

byId("call-outcomes").append(
  ...Object.entries(CALL_OUTCOMES).map(([code, [label]]) => option(code, `Call: ${label}`)),
);

/** @type {import("./main.js").View} */
export const activityView = {
  everyMs: 3000,
  async load(params) {
    const { entries, next } = await fetchActivity(params);
    const unkept = entries.some((entry) => entry.kind === "search" && entry.request === undefined);
    return () =>
      show(
        "entries",
        unkept &&
          html(
            "p",
            "muted",
            "A search can be run again only if its text was kept. Where there are users or tokens, that takes “keep_requests”: true in the config's “switchboard” section.",
          ),
        entries.length
          ? html("ul", "", ...entries.map(describeEntry))
          : keyed("none", empty(params.size ? "Nothing matches." : "Nothing has been recorded yet.")),
        params.has("id") && html("div", "pager", link(address("activity"), "All activity")),
        pager("activity", params, next),
      );
  },
};
