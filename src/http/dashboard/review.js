// Tools that wait for approval, what the review of the catalog found, and what has changed.
import { approve, fetchHeld, fetchReport } from "./api.js";
import {
  badge,
  button,
  confirmed,
  difference,
  empty,
  folded,
  html,
  keyed,
  list,
  show,
  toolLink,
} from "./dom.js";
import { counted, messageOf, moment } from "./format.js";
import { announceAction, askForAdmin, session } from "./session.js";
import { sentence } from "./words.js";

/** @typedef {import("./api.js").Held} Held */

/** A server's id alone stands for its instructions. @param {string} id */
const subject = (id) => (id.includes(".") ? toolLink(id) : html("code", "", id));

/** @param {import("./api.js").Finding} finding */
export const describeFinding = ({ tool_id, user, kind, message, suggestion }) =>
  keyed(
    `${tool_id} ${user} ${kind}`,
    html(
      "li",
      "",
      badge(kind.replace("_", " "), ["held", "broken"].includes(kind) ? "bad" : "warn"),
      " ",
      subject(tool_id),
      user && html("small", "", `as listed for ${user}`),
      html("p", "", message),
      suggestion && folded("Suggested change", suggestion),
    ),
  );

/** @param {import("./api.js").Change} change */
export const describeChange = ({ tool_id, kind, at, diff }) =>
  keyed(
    `${tool_id} ${at}`,
    html(
      "li",
      "",
      badge(kind),
      " ",
      subject(tool_id),
      html("span", "muted", ` ${moment(at)}`),
      diff && folded("What changed", difference(diff)),
    ),
  );

/** @param {Held} held */
async function approveHeld(held) {
  const what = held.is_instructions ? `the instructions of ${held.tool_id}` : held.tool_id;
  if (
    !(await confirmed(
      `Approve this version of ${what}? Every assistant that sees it will read its text.`,
      "Approve",
    ))
  )
    return;
  const news = await approve(held).then(
    () => html("p", "notice success", `Approved ${what}.`),
    (error) => html("p", "notice failure", `Not approved: ${messageOf(error)}.`),
  );
  show("review-news", news);
  announceAction();
}

/** @param {Held} held */
function describeHeld(held) {
  const { tool_id, is_instructions, user, reason, definition, diff } = held;
  const about = html(
    "div",
    "",
    subject(tool_id),
    is_instructions && " (its instructions, which hold all its tools)",
    user && html("span", "muted", ` as listed for ${user}`),
    html("p", "bad", sentence(reason)),
    html("h4", "", "Against the version last served"),
    difference(diff),
    folded(
      "Its whole text",
      html("pre", "tall", typeof definition === "string" ? definition : JSON.stringify(definition, null, 2)),
    ),
  );
  const actions =
    session.admin &&
    html(
      "div",
      "actions",
      button("Approve", () => approveHeld(held), ""),
    );
  // Keyed by version, so that no button is left under the pointer when the text beside it changes.
  return keyed(`${tool_id} ${user} ${held.version}`, html("li", "item", about, actions));
}

/** @param {Held[]} held @param {import("./api.js").Report} report */
function draw(held, { tools, findings, changes, llm }) {
  show(
    "held",
    held.length ? list("held", held, describeHeld) : keyed("none", empty("Nothing is held.")),
    held.length > 0 && !session.admin && askForAdmin("approve"),
  );
  const others = findings.filter(({ kind }) => kind !== "held");
  show(
    "findings",
    llm && html("p", "warn", `The LLM's review is paused: ${llm.error}`),
    others.length
      ? list("findings", others, describeFinding)
      : empty(tools ? `None, in ${counted(tools, "tool")}.` : "No tools yet."),
  );
  show(
    "changes",
    changes.length ? list("changes", changes, describeChange) : empty("No definition has changed."),
  );
}

/** @type {import("./main.js").View} */
export const reviewView = {
  everyMs: 10000, // both read every tool's row
  async load() {
    const [{ held }, report] = await Promise.all([fetchHeld(), fetchReport()]);
    return () => draw(held, report);
  },
};
