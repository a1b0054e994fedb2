// The box that tries a request, and shows why each tool won or lost.
import { fetchTrial } from "./api.js";
import { badge, empty, field, folded, html, meter, show, table } from "./dom.js";
import { duration, messageOf, score } from "./format.js";

const RIVALS_SHOWN = 6;
const DESCRIPTION_CHARS = 240;

/** @param {number} logOdds */
const chance = (logOdds) => 1 / (1 + Math.exp(-logOdds));

/** @param {import("./api.js").Candidate} candidate */
function describeVerdict({ verdict, chosen, advice, features }) {
  const evidence = Object.entries({ ...features, learned_from_use: advice })
    .filter(([, value]) => value)
    .map(([name, value]) => `${name.replaceAll("_", " ")}: ${score(value)}`);
  const details = folded(verdict, evidence.join("\n"));
  details.firstElementChild?.classList.toggle("good", chosen);
  return details;
}

/** @param {import("./api.js").Search} search */
function describeSearch({ kind, text, candidates }) {
  const rows = candidates.filter((candidate, place) => candidate.chosen || place < RIVALS_SHOWN);
  const verdicts = table(rows, [
    ["Tool", "half", (c) => html("code", "", c.tool_id)],
    [
      "Fit",
      "number",
      (c) => [score(c.fit), meter(chance(c.fit), `wide-only ${c.chosen ? "good" : "muted"}`)],
    ],
    ["Retrieval", "number wide-only", (c) => score(c.retrieval)],
    ["Why it won or lost", "", describeVerdict],
  ]);
  return html(
    "div",
    "",
    html("h3", "", badge(kind), ` ${text}`),
    rows.length ? verdicts : empty("No candidates."),
  );
}

/** @param {import("./api.js").Trial["tools"][number]} tool */
function describeTool({ tool_id, description }) {
  const letters = [...description];
  const start =
    letters.slice(0, DESCRIPTION_CHARS).join("") + (letters.length > DESCRIPTION_CHARS ? "…" : "");
  return html("li", "", badge("returned", "good"), " ", html("code", "", tool_id), html("small", "", start));
}

/** @param {import("./api.js").Trial} trial */
function buildTrial({ tools, question, note, indexing, degraded, ms, explanation }) {
  const remarks = [
    `Answered in ${duration(ms)}${explanation ? ` by the ${explanation.judge} judge` : ""}.`,
    degraded && "A fallback answered.",
    indexing && "Some servers are still being indexed.",
  ];
  return [
    html("ul", "", ...tools.map(describeTool)),
    question && html("p", "", badge("question", "warn"), ` ${question}`),
    note && html("p", "", badge("note"), ` ${note}`),
    ...(explanation?.searches ?? []).map(describeSearch),
    html("p", "muted", remarks.filter(Boolean).join(" ")),
  ];
}

let latest = 0;

export async function tryRequest() {
  const turn = ++latest;
  const steps = field("steps")
    .value.split("\n")
    .filter((step) => step.trim());
  try {
    const trial = await fetchTrial({
      request: field("request").value,
      steps: steps.length ? steps : undefined,
      user: field("user").value,
      channel: field("channel").value,
      allow_destructive: field("destructive").checked,
      allow_pii: field("pii").checked,
    });
    if (turn === latest) show("verdicts", trial, buildTrial);
  } catch (error) {
    if (turn === latest)
      show("verdicts", messageOf(error), (text) => [html("p", "bad", `Not tried: ${text}.`)]);
  }
}
