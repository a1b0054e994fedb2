// One tool: what it does, what it takes, who may call it, and its use and history.
import { fetchTool, Refusal } from "./api.js";
import { classBadges, whoseTool } from "./catalog.js";
import { address, badge, empty, folded, html, joined, keyed, link, show, table, toolLink } from "./dom.js";
import { ago, counted, duration, whole } from "./format.js";
import { describeChange, describeFinding } from "./review.js";
import { badgeOf, CALL_OUTCOMES, GATES } from "./words.js";

/** @typedef {import("./api.js").Tool} Tool */
/** @typedef {import("./dom.js").Child} Child */

const MAX_DEPTH = 3;
const MAX_PARAMETERS = 200;

// A schema is a stranger's JSON, and any part of it may be of any type.
/** @param {unknown} value @returns {Record<string, unknown>} */
const asObject = (value) => (value && typeof value === "object" && !Array.isArray(value) ? { ...value } : {});
/** @param {unknown} value @returns {unknown[]} */
const asList = (value) => (Array.isArray(value) ? value : []);
/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : "");

/** @param {unknown} value @returns {string} */
function typeOf(value, depth = 0) {
  const { type, items, anyOf, oneOf, $ref } = asObject(value);
  if (depth > MAX_DEPTH) return "…";
  if (type === "array" && items) return `list of ${typeOf(items, depth + 1)}`;
  const choices = asList(anyOf ?? oneOf).map((choice) => typeOf(choice, depth + 1));
  const names = [...[type].flat().map(asText), ...choices, asText($ref).split("/").at(-1)];
  return [...new Set(names.filter(Boolean))].join(" or ") || "any";
}

/** Nested ones too, by their paths.
 * @param {unknown} schema @returns {{name: string, required: boolean, schema: Record<string, unknown>}[]} */
function parametersOf(schema, path = "", depth = 0) {
  const { properties, required } = asObject(schema);
  return Object.entries(asObject(properties)).flatMap(([name, value]) => {
    const own = asObject(value);
    const inner =
      depth < MAX_DEPTH
        ? parametersOf(own.items ?? own, `${path}${name}${own.items ? "[]" : ""}.`, depth + 1)
        : [];
    return [{ name: path + name, required: asList(required).includes(name), schema: own }, ...inner];
  });
}

/** @param {ReturnType<typeof parametersOf>[number]} parameter */
function describeParameter({ name, required, schema }) {
  const choices = asList(schema.enum).map((choice) => JSON.stringify(choice));
  const facts = [
    typeOf(schema),
    choices.length > 0 && `one of ${choices.join(", ")}`,
    "default" in schema && `${JSON.stringify(schema.default)} by default`,
  ];
  return html(
    "li",
    "",
    html("code", "", html("strong", "", name)),
    " ",
    required && badge("required", "blue"),
    html("span", "muted", " ", ...joined(facts)),
    asText(schema.description) && html("p", "prose", asText(schema.description)),
  );
}

/** @param {Tool} tool */
function buildParameters({ definition }) {
  const all = parametersOf(definition.inputSchema);
  return [
    all.length
      ? html("ul", "", ...all.slice(0, MAX_PARAMETERS).map(describeParameter))
      : empty("It names none."),
    all.length > MAX_PARAMETERS &&
      html("p", "muted", `The definition has ${whole(all.length - MAX_PARAMETERS)} more.`),
    folded("The whole definition", html("pre", "tall", JSON.stringify(definition, null, 2))),
  ];
}

/** @param {Tool} tool */
function buildStanding(tool) {
  const { server_id, gate, reason, reserved_for, twins } = tool;
  const rules = reserved_for.map(
    ({ groups, users }) => [...groups.map((group) => `group ${group}`), ...users].join(" or ") || "nobody",
  );
  /** @type {[string, Child[]][]} */
  const facts = [
    [
      "Server",
      joined([
        link(address("backends", { q: server_id }), server_id),
        link(address("tools", { server: server_id }), "its other tools"),
        whoseTool(tool),
      ]),
    ],
    ["Class", [...classBadges(tool), tool.class === "write" && " It is not known to be read-only."]],
    [
      "Gate",
      [
        badgeOf(GATES, gate),
        ` ${GATES[gate]?.[2] ?? ""} `,
        reason && `The cause: ${reason}. `,
        gate === "held" && link(address("review"), "Review it"),
      ],
    ],
    ["Access", [rules.length ? `Reserved for ${rules.join(", and also ")}` : "Whoever sees its server"]],
    [
      "Twins",
      twins.length
        ? joined(
            twins.map((id) => toolLink(id)),
            ", ",
          )
        : ["No other tool does the same job"],
    ],
  ];
  return html(
    "dl",
    "facts",
    ...facts.flatMap(([name, value]) => [html("dt", "", name), html("dd", "", ...value)]),
  );
}

/** @param {Tool} tool */
function buildUse({ tool_id, use: { offered, calls } }) {
  const called = calls.reduce((sum, { count }) => sum + count, 0);
  const summary = `Offered by ${counted(offered, "search", "searches")} and called ${counted(called, "time")}, in all that is kept. `;
  return [
    html("p", "", summary, offered + called > 0 && link(address("activity", { tool: tool_id }), "See them")),
    called > 0 &&
      table(calls, [
        ["Outcome", "", ({ outcome }) => badgeOf(CALL_OUTCOMES, outcome)],
        [
          "Calls",
          "number",
          ({ outcome, count }) => link(address("activity", { tool: tool_id, outcome }), whole(count)),
        ],
        ["Mean", "number", ({ mean_ms }) => duration(mean_ms)],
        ["Last", "number", ({ last_at }) => ago(last_at)],
      ]),
  ];
}

/** @param {string} title @param {...Child} children */
const card = (title, ...children) =>
  keyed(title, html("section", "card", html("h3", "", title), ...children));

/** @param {Tool} tool */
function build(tool) {
  const { title, description, findings, changes } = tool;
  const about = [
    card(
      title ?? "Description",
      description ? html("p", "prose", description) : empty("It has no description."),
    ),
    card("Parameters", ...buildParameters(tool)),
  ];
  const record = [
    card("Standing", buildStanding(tool)),
    card("Use", ...buildUse(tool)),
    findings.length > 0 && card("Findings", html("ul", "", ...findings.map(describeFinding))),
    card(
      "History",
      changes.length ? html("ul", "", ...changes.map(describeChange)) : empty("No change is on record."),
    ),
  ];
  return keyed(
    tool.version,
    html("div", "grid two", html("div", "view top", ...about), html("div", "view top", ...record)),
  );
}

/** @type {import("./main.js").View} */
export const toolView = {
  tab: "tools",
  everyMs: 10000,
  async load(params) {
    const content = await fetchTool(params).then(build, (error) => {
      if (error instanceof Refusal && error.status === 404)
        return html("p", "notice", "No server that is switched on lists this tool now.");
      throw error;
    });
    return () => {
      show("tool-name", html("code", "", params.get("id")));
      show("tool", content);
    };
  },
};
