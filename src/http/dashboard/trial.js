// Tries a search, or runs a recorded one again, and says why each tool won or lost.
import { fetchActivity, fetchTools, fetchTrial } from "./api.js";
import {
  badge,
  byId,
  empty,
  field,
  folded,
  html,
  keyed,
  linesOf,
  list,
  meter,
  option,
  show,
  toolLink,
} from "./dom.js";
import { duration, messageOf, moment, percent, score } from "./format.js";
import { chance, describeAnswer, evidenceOf, sentence } from "./words.js";

/** @typedef {import("./api.js").Trial} Trial */
/** @typedef {import("./api.js").Candidate} Candidate */
/** @typedef {import("./api.js").SearchEntry} SearchEntry */

const RIVALS_SHOWN = 5;
const DESCRIPTION_CHARS = 240;
const TYPING_MS = 150;

/** @param {Candidate} candidate */
function describeCandidate(candidate) {
  const { tool_id, verdict, chosen, fit, odds, retrieval, advice, features } = candidate;
  const figures = Object.entries({ fit, odds, retrieval, learned_from_use: advice, ...features })
    .filter(([, value]) => value)
    .map(([name, value]) => `${name.replaceAll("_", " ")}: ${score(value)}`);
  const reasons = html(
    "div",
    "",
    toolLink(tool_id),
    html(
      "p",
      "",
      html("strong", chosen ? "good" : "", sentence(verdict)),
      ` ${sentence(evidenceOf(candidate).join("; "))}`,
    ),
    folded("Figures", figures.join("\n")),
  );
  const likely = html(
    "span",
    "muted",
    meter(chance(odds), chosen ? "good" : "muted"),
    `${percent(chance(odds))} likely`,
  );
  return keyed(tool_id, html("li", "item", reasons, likely));
}

/** @param {import("./api.js").Search} search */
function describeSearch({ kind, text, candidates }) {
  const leading = candidates.filter((candidate, place) => candidate.chosen || place < RIVALS_SHOWN);
  const rest = candidates.filter((candidate) => !leading.includes(candidate));
  return html(
    "section",
    "card",
    html("h3", "", badge(kind), ` ${text}`),
    leading.length
      ? html("ul", "", ...leading.map(describeCandidate))
      : empty("No tool is even on this topic."),
    rest.length > 0 && folded(`${rest.length} more candidates`, list("candidates", rest, describeCandidate)),
  );
}

/** @param {import("./api.js").Offer} offer @param {Node} role */
function describeOffer({ tool_id, description, needs, why }, role) {
  const letters = [...description];
  const start =
    letters.slice(0, DESCRIPTION_CHARS).join("") + (letters.length > DESCRIPTION_CHARS ? "…" : "");
  const remark = [why, needs && `needs ${needs.join(" and ")}`].filter(Boolean).join("; ");
  return html(
    "li",
    "",
    role,
    " ",
    toolLink(tool_id),
    remark && html("span", "muted", ` ${remark}`),
    html("small", "", start),
  );
}

/** @param {Trial} trial */
function describeOutcome({ tools, alternatives = [], question, note, indexing, degraded, ms, explanation }) {
  const remarks = [
    `Answered in ${duration(ms)}${explanation ? ` by the ${explanation.judge} judge` : ""}.`,
    degraded && "A fallback answered.",
    indexing && "Some servers are still being indexed.",
  ];
  const offers = [
    ...tools.map((tool) => describeOffer(tool, badge("returned", "good"))),
    ...alternatives.map((tool) => describeOffer(tool, badge("alternative"))),
  ];
  return html(
    "section",
    "card answer",
    html("h3", "", tools.length ? "The answer" : "The answer: no tool"),
    question && html("p", "", badge("question", "warn"), ` ${question}`),
    note && html("p", "", badge("note", "warn"), ` ${note}`),
    html("ul", "", ...offers),
    html("p", "muted", remarks.filter(Boolean).join(" ")),
  );
}

/** @param {Trial} trial */
function describeExpected({ expected, explanation, tools, alternatives = [] }) {
  if (!expected) return null;
  const { tool_id, reason } = expected;
  const searches = (reason ? expected.explanation : explanation)?.searches ?? [];
  const places = searches.flatMap(({ text, candidates }) => {
    const place = candidates.findIndex((candidate) => candidate.tool_id === tool_id);
    if (place < 0) return [];
    const lead = `For “${text}” it ${reason ? "would have come" : "came"} ${place + 1} of ${candidates.length}`;
    return [
      html("p", "", lead, ...(place ? [", behind ", toolLink(candidates[0].tool_id)] : []), "."),
      html("ul", "", describeCandidate(candidates[place])),
    ];
  });
  /** @param {import("./api.js").Offer} offer */
  const isIt = (offer) => offer.tool_id === tool_id;
  const shown = tools.some(isIt)
    ? "It was returned."
    : alternatives.some(isIt) && "It was named as an alternative.";
  return html(
    "section",
    "card why-not",
    html("h3", "", "Why not ", html("code", "", tool_id), "?"),
    html("p", "", shown || reason),
    ...places,
  );
}

/** @type {SearchEntry | undefined} the recorded search that the form was filled from */
let recorded;
let latest = 0;

/** The form's own text, unless it still reads as `sent` does there: a step may hold a line break, or be blank.
 * @param {string} id @param {string[] | undefined} sent */
const listIn = (id, sent) => (sent?.join("\n") === field(id).value ? sent : linesOf(field(id).value));

function readForm() {
  const steps = listIn("steps", recorded?.steps?.length ? recorded.steps : undefined);
  return {
    request: field("request").value,
    steps: steps.length || field("no-steps").checked ? steps : undefined,
    exclude: linesOf(field("exclude").value),
    groups: linesOf(field("groups").value)
      .map((group) => `${group}\n`)
      .join(""),
    widen: field("widen").checked,
    ...Object.fromEntries(["user", "channel", "preset", "expected"].map((id) => [id, field(id).value])),
  };
}

async function tryRequest() {
  const turn = ++latest;
  for (const id of ["search", "verdicts"]) byId(id).setAttribute("aria-busy", "true");
  const children = await fetchTrial(readForm()).then(
    (trial) => [
      describeExpected(trial),
      describeOutcome(trial),
      ...(trial.explanation?.searches ?? []).map(describeSearch),
    ],
    (error) => [html("p", "notice failure", `Not tried: ${messageOf(error)}.`)],
  );
  if (turn !== latest) return;
  for (const id of ["search", "verdicts"]) byId(id).removeAttribute("aria-busy");
  show("verdicts", ...children);
}

/** @param {SearchEntry} search */
function replay(search) {
  recorded = search;
  const { request, steps, exclude, groups, user, channel, preset, widen } = search;
  const texts = {
    request,
    steps: steps?.join("\n"),
    exclude: exclude?.join("\n"),
    groups,
    user,
    channel,
    preset,
    expected: "",
  };
  for (const [id, text] of Object.entries(texts)) field(id).value = text ?? "";
  field("widen").checked = widen;
  field("no-steps").checked = steps?.length === 0;
  const manner = [
    user && `as ${user}`,
    channel && `in ${channel}`,
    preset && `with the preset ${preset}`,
    widen && "widely",
    exclude?.length && `less ${exclude.join(", ")}`,
  ];
  show(
    "replayed",
    html(
      "p",
      "",
      html("strong", "", `The answer at ${moment(search.at, true)}: `),
      ...describeAnswer(search),
    ),
    html(
      "p",
      "muted",
      ["It runs again as it was sent", ...manner, "on today's catalog."].filter(Boolean).join(", "),
    ),
    search.cut && html("p", "warn", "Its text was too long to be recorded whole, so this is its start."),
  );
  show("verdicts");
  tryRequest();
}

byId("trial").addEventListener("submit", (event) => {
  event.preventDefault();
  tryRequest();
});
byId("request").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("search").click();
});

let typing = 0;
byId("expected").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(async () => {
    const found = await fetchTools({ q: field("expected").value }).catch(() => undefined);
    show("tool-ids", ...(found?.tools ?? []).map(({ tool_id }) => option(tool_id, "")));
  }, TYPING_MS);
});

/** @type {import("./main.js").View} */
export const trialView = {
  async load(params) {
    const id = params.get("search");
    if (!id) return () => show("replayed");
    const [search] = (await fetchActivity({ id, kind: "search" })).entries;
    return () => {
      if (search?.kind === "search" && search.request !== undefined) replay(search);
      else show("replayed", html("p", "warn", "That search, or its text, is not kept."));
    };
  },
};
