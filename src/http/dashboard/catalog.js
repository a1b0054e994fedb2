// Browses the catalog. The server searches and pages it, so the page holds one page of any number of tools.
import { fetchTools } from "./api.js";
import { address, badge, byId, empty, field, html, keyed, link, option, show, toolLink } from "./dom.js";
import { counted, whole } from "./format.js";
import { badgeOf, GATES } from "./words.js";

/** @typedef {import("./api.js").Tools} Tools */

/** @type {Record<string, string>} */
const CLASS_TONES = { "read-only": "teal", destructive: "warn" };

/** @param {import("./api.js").Standing} tool */
export const classBadges = (tool) => [
  badge(tool.class, CLASS_TONES[tool.class]),
  " ",
  tool.pii && badge("personal data", "violet"),
];

/** Empty for a tool that is everyone's. @param {import("./api.js").Standing} tool */
export const whoseTool = ({ user, channel, listed_for }) =>
  user
    ? `for user ${user}`
    : channel
      ? `for channel ${channel}`
      : listed_for
        ? `as listed for ${listed_for}`
        : "";

/** @param {Tools["tools"][number]} tool */
function describeTool(tool) {
  const about = html(
    "div",
    "",
    toolLink(tool.tool_id, tool.version),
    html("span", "muted", ` ${whoseTool(tool)}`),
    html("p", tool.summary ? "" : "muted", tool.summary || "No description."),
  );
  const standing = html(
    "div",
    "",
    ...classBadges(tool),
    " ",
    tool.gate !== "allow" && badgeOf(GATES, tool.gate),
  );
  return keyed(tool.version, html("li", "item", about, standing));
}

/** @param {Tools} found @param {Record<string, string>} filters */
function buildPager({ matching, page_size, tools }, filters) {
  const offset = Number(filters.offset ?? 0);
  /** @param {string} label @param {number} to */
  const page = (label, to) => keyed(label, link(address("tools", { ...filters, offset: to }), label));
  return html(
    "div",
    "pager",
    offset > 0 && page("← Previous", Math.max(Math.min(offset, matching) - page_size, 0)),
    tools.length > 0 &&
      html("span", "muted", `${whole(offset + 1)} to ${whole(offset + tools.length)} of ${whole(matching)}`),
    offset + page_size < matching && page("Next →", offset + page_size),
  );
}

/** @param {Tools["servers"]} servers @param {Record<string, string>} filters */
function showServers(servers, filters) {
  /** @param {string} id @param {number} count */
  const entry = (id, count) => {
    const node = link(
      address("tools", { ...filters, server: id, offset: 0 }),
      html("span", "", id || "All servers"),
      html("span", "", whole(count)),
    );
    if (id === (filters.server ?? "")) node.setAttribute("aria-current", "true");
    return keyed(id, node);
  };
  const total = servers.reduce((sum, server) => sum + server.tools, 0);
  show("servers", entry("", total), ...servers.map(({ server_id, tools }) => entry(server_id, tools)));
}

/** The chosen one stays on offer even if nothing in it matches.
 * @param {string} id @param {[value: string, label: string][]} choices @param {string} chosen */
function showChoices(id, choices, chosen = "") {
  const missing = chosen && !choices.some(([value]) => value === chosen) && option(chosen, `${chosen} (0)`);
  show(id, option("", "All"), missing, ...choices.map(([value, label]) => option(value, label)));
  field(id).value = chosen;
}

/** @param {Tools} found @param {Record<string, string>} filters */
function draw(found, filters) {
  const { all, matching, tools, servers, clusters } = found;
  show(
    "tool-count",
    matching === all ? counted(all, "tool") : `${whole(matching)} of ${counted(all, "tool")}`,
  );
  show(
    "tools",
    tools.length
      ? html("ul", "", ...tools.map(describeTool))
      : empty(all ? "No tool matches." : "No tools yet."),
    buildPager(found, filters),
  );
  showServers(servers, filters);
  showChoices(
    "tool-server",
    servers.map(({ server_id, tools }) => [server_id, `${server_id} (${tools})`]),
    filters.server,
  );
  const bySize = [...clusters].sort((a, b) => b.tools - a.tools);
  showChoices(
    "tool-cluster",
    bySize.map(({ id, label, tools }) => [String(id), `${label} (${tools})`]),
    filters.cluster,
  );
}

byId("tool-gate").append(
  ...Object.entries(GATES).map(([code, [label]]) =>
    option(code, label.charAt(0).toUpperCase() + label.slice(1)),
  ),
);

/** @type {import("./main.js").View} */
export const catalogView = {
  everyMs: 3000,
  async load(params) {
    const found = await fetchTools(params);
    return () => draw(found, Object.fromEntries(params));
  },
};
