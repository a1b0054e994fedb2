// The server's codes and figures, in an operator's words.
import { address, badge, html, joined, link, toolLink } from "./dom.js";
import { percent } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {Record<string, [label: string, tone: string]>} */
export const STATES = {
  ready: ["ready", "good"],
  down: ["down", "bad"],
  failed: ["not added", "bad"],
  sign_in: ["needs sign-in", "warn"],
  starting: ["starting", "blue"],
  indexing: ["indexing", "blue"],
  other_project: ["in another project", ""],
};

/** @type {Record<string, [label: string, tone: string, meaning?: string]>} */
export const CALL_OUTCOMES = {
  ok: ["ok", "good"],
  tool_error: ["tool error", "bad", "The tool ran, and reported an error."],
  invalid: ["bad arguments", "warn", "The arguments were wrong, so nothing ran."],
  unknown: ["unknown tool", "warn", "The caller has no tool of that id."],
  withheld: ["withheld", "warn", "A gate refused it, or the tool is held."],
  unreached: ["unreached", "bad", "Its server was down or wanted a sign-in, so nothing ran."],
  broken: ["broke off", "bad", "No answer came, so it may have run."],
  cancelled: ["cancelled", "", "The host gave up on it."],
  interim: ["needs input", "blue", "The host had to supply input."],
};

/** @type {Record<string, [label: string, tone: string, meaning: string]>} */
export const GATES = {
  allow: ["open", "", "It runs with no flag and no question."],
  flag: ["needs a flag", "blue", "A call must carry allow_destructive or allow_pii, as its class says."],
  ask: ["asks first", "blue", "Each call is put to the person."],
  deny: ["denied", "bad", "The config's governance denies its class, so it is never offered or run."],
  held: ["held", "bad", "It is neither offered nor run until an admin approves it."],
  broken: ["broken", "bad", "It cannot be called as it is defined, and is set aside."],
  hidden: ["hidden", "warn", "To callers it does not exist."],
};

/** @param {Record<string, [string, string, string?]>} names @param {string} code */
export const badgeOf = (names, code) => badge(names[code]?.[0] ?? code, names[code]?.[1]);

/** @type {Record<string, string>} */
const CAUSES = {
  down: "its server was down",
  sign_in: "its server needed a sign-in",
  starting: "its server was still starting",
  held: "it was held for approval",
  broken: "its definition was broken",
  deny: "governance denied it",
};

/** @param {import("./api.js").Blocked} blocked @returns {Child} */
function describeBlocked({ cause, id }) {
  const why = CAUSES[cause] ?? cause;
  return id.includes(".")
    ? html("span", "", toolLink(id), ` fitted, but ${why}`)
    : html(
        "span",
        "",
        link(address("backends", { q: id }), id),
        ` was not searched: ${why.replace("its server", "it")}`,
      );
}

/** What a recorded search was answered.
 * @param {{outcome: string, tools: string[], blocked?: import("./api.js").Blocked[]}} search */
export function describeAnswer({ outcome, tools, blocked = [] }) {
  const plain = { found: "Listed tools", clarify: "Asked a question" }[outcome];
  const fitted = blocked.some(({ id }) => id.includes("."));
  return joined([
    tools.length
      ? html(
          "span",
          "",
          ...joined(
            tools.map((id) => toolLink(id)),
            ", ",
          ),
        )
      : (plain ?? (!fitted && "No tool fits")),
    ...blocked.map(describeBlocked),
  ]);
}

/** @param {string | undefined} text */
export const describeRequest = (text) =>
  text === undefined ? html("span", "muted", "Request text is not kept") : html("bdi", "", text);

/** @param {number} logOdds */
export const chance = (logOdds) => 1 / (1 + Math.exp(-logOdds));

/** The evidence for and against a candidate that a person can check against its text.
 * @param {import("./api.js").Candidate} candidate */
export function evidenceOf({ features: f, named, advice }) {
  const service = [
    f.names_server >= 0.5 && "its server is named",
    f.names_other >= 0.5 && "another server is named",
    f.names_server < 0.5 &&
      f.names_other < 0.5 &&
      f.request_names_other >= 0.5 &&
      "the request names another server",
    f.asks_stranger >= 0.5 && "the user named a product that its server does not mention",
  ];
  const job = [
    f.verb_is_other ? "it does another kind of action" : f.verb_covered && "it does this kind of action",
    f.object_is_other
      ? "the thing to act on is in the name of another tool of its server"
      : f.object_covered < 0 && "it does not mention the thing to act on",
  ];
  const words =
    f.words_covered < 0.05
      ? "it has none of the words"
      : `it has ${percent(Math.round(f.words_covered * 20) / 20)} of the words, the rarer counting more`;
  const learned = Math.abs(advice) >= 0.25 && `earlier use ${advice > 0 ? "raised" : "lowered"} it`;
  return [named && "it is asked for by name", ...service, ...job, words, learned].flatMap((text) =>
    text ? [text] : [],
  );
}

/** @param {string} text */
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
