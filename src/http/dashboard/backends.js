// How each backend fares and for whom, and what an admin can do about it.
import { actOnBackend, addBackend, fetchBackends } from "./api.js";
import {
  address,
  badge,
  button,
  byId,
  confirmed,
  empty,
  field,
  folded,
  html,
  joined,
  keyed,
  linesOf,
  link,
  list,
  show,
  whileBusy,
} from "./dom.js";
import { ago, counted, messageOf, secondsOf } from "./format.js";
import { announceAction, askForAdmin, session } from "./session.js";
import { badgeOf, STATES } from "./words.js";

/** @typedef {import("./api.js").Backend} Backend */
/** @typedef {import("./dom.js").Child} Child */

const USERS_NAMED = 3;
const FAILING = ["down", "sign_in", "failed"];
const NOT_SERVED = ["disabled", "overridden", "other_project", "failed"];

/** @typedef {(now: Backend) => Child} Outcome says what came of an action, for as long as that holds */

/** @type {Map<string, Outcome>} of the last action on each backend */
const outcomes = new Map();

/** @param {Backend} backend */
const keyOf = ({ server_id, user, channel, source, project }) =>
  JSON.stringify([server_id, user, channel, source, project]);

/** @param {Backend} backend */
export const isTroubled = ({ state, error, failing_for }) =>
  FAILING.includes(state) || Boolean(error || failing_for);

/** What is wrong and for whom, to follow the backend's name. @param {Backend} backend */
export function describeScope({ state, error, user, channel, only_for_users, failing_for = [] }) {
  const everyone = user ? `user ${user}` : channel ? `channel ${channel}` : "everyone";
  if (FAILING.includes(state) && !only_for_users) {
    if (state === "failed") return "could not be added";
    if (state === "down") return `is down for ${everyone}`;
    return `needs sign-in for ${user ? everyone : "callers who have not signed in"}`;
  }
  const parts = ["down", "sign_in"].flatMap((kind) => {
    const users = failing_for.filter((trouble) => trouble.state === kind).map((trouble) => trouble.user);
    const rest = users.length > USERS_NAMED ? ` and ${users.length - USERS_NAMED} more` : "";
    const verb = kind === "sign_in" ? "needs sign-in" : state === "down" ? "is down" : "last failed";
    return users.length ? [`${verb} for ${users.slice(0, USERS_NAMED).join(", ")}${rest}`] : [];
  });
  return (
    parts.join(", and ") || (error ? "failed to list its tools again" : `is ${STATES[state]?.[0] ?? state}`)
  );
}

/** @param {{error?: string, stderr?: string}} failure */
const describeFailure = ({ error, stderr }) => [
  error && html("p", "bad", error),
  error && stderr && folded("Standard error", stderr),
];

/** @param {import("./api.js").Trouble} trouble */
const describeTrouble = (trouble) =>
  keyed(
    trouble.user,
    html(
      "li",
      "",
      link(address("activity", { user: trouble.user }), trouble.user),
      " ",
      badgeOf(STATES, trouble.state),
      trouble.seen_at && html("span", "muted", ` ${ago(secondsOf(trouble.seen_at))}`),
      trouble.state === "sign_in" && html("span", "muted", " · their assistant is told how to sign in"),
      ...describeFailure(trouble),
    ),
  );

/** @param {string} tone @param {...Child} children */
const notice = (tone, ...children) => html("p", `notice ${tone}`, ...children);

/** @param {Backend} backend @param {() => Promise<Outcome | void>} work */
async function act(backend, work) {
  outcomes.delete(keyOf(backend));
  const outcome = await work().catch((error) => () => notice("failure", `Not done: ${messageOf(error)}.`));
  if (outcome) outcomes.set(keyOf(backend), outcome);
  announceAction();
}

/** @param {Backend} backend @returns {Promise<Outcome>} */
async function recheck(backend) {
  const { finished, ...status } = await actOnBackend("recheck", backend);
  const after = /** @type {Backend} */ (status);
  const text = finished
    ? `Rechecked: it ${describeScope(after)}.`
    : "It has not answered yet. The check goes on.";
  return (now) =>
    describeScope(now) === describeScope(after) &&
    notice(!finished ? "" : isTroubled(after) ? "failure" : "success", text);
}

/** The address is the backend's own word, so the admin sees its host before going there.
 * @param {Backend} backend @returns {Promise<Outcome>} */
async function signIn(backend) {
  const url = new URL((await actOnBackend("sign-in", backend)).url ?? "");
  if (!["https:", "http:"].includes(url.protocol)) throw new Error("its sign-in page has no web address");
  return (now) => {
    if (now.state !== "sign_in") return now.state === "ready" && notice("success", "Signed in.");
    const onward = link(url.href, `Continue at ${url.host}`);
    onward.setAttribute("target", "_blank");
    return notice(
      "",
      onward,
      ". This signs in for callers with no user, and for all users if the backend is shared.",
    );
  };
}

/** @param {Backend} backend @param {"disable" | "enable"} action @returns {Promise<Outcome | void>} */
async function switchTo(backend, action) {
  const where = backend.source === "config" ? " This edits the config file." : "";
  const question = `Disable ${backend.server_id}? Its tools go at once; its entry and sign-ins are kept.${where}`;
  if (action === "disable" && !(await confirmed(question, "Disable"))) return;
  const { path } = await actOnBackend(action, backend);
  return (now) =>
    (now.state === "disabled") === (action === "disable") &&
    notice("success", action === "disable" ? "Disabled" : "Enabled", path && ` in ${path}`, ".");
}

/** @param {Backend} backend */
async function remove(backend) {
  const question = `Remove ${backend.server_id}, with its credentials and every user's sign-in to it? This cannot be undone.`;
  if (!(await confirmed(question, "Remove"))) return;
  await actOnBackend("remove", backend);
  show("backend-news", notice("success", `Removed ${backend.server_id}.`));
}

/** @param {Backend} backend */
function buildActions(backend) {
  const { state, source, transport, user, only_for_users } = backend;
  const served = !NOT_SERVED.includes(state);
  const wantsSignIn = state === "sign_in" && !only_for_users && !user && transport !== "stdio";
  return html(
    "div",
    "actions",
    wantsSignIn && button("Sign in", () => act(backend, () => signIn(backend)), ""),
    served && button("Recheck", () => act(backend, () => recheck(backend))),
    served && button("Disable", () => act(backend, () => switchTo(backend, "disable"))),
    state === "disabled" && button("Enable", () => act(backend, () => switchTo(backend, "enable"))),
    source !== "config" && button("Remove", () => act(backend, () => remove(backend)), "plain bad"),
  );
}

/** The region is always there, since a screen reader announces only what changes inside one. @param {Backend} backend */
function describeOutcome(backend) {
  const region = keyed("outcome", html("div", "", outcomes.get(keyOf(backend))?.(backend)));
  region.setAttribute("role", "status");
  return region;
}

/** @param {Backend} backend */
function describeBackend(backend) {
  const { server_id, state, tools, target, source, user, channel, project, seen_at, failing_for } = backend;
  const facts = [
    html("code", "", target),
    user ? `for user ${user}` : channel && `for channel ${channel}`,
    source === "config" ? "in the config file" : "added at run time",
    project && `in ${project}`,
    tools > 0 && link(address("tools", { server: server_id }), counted(tools, "tool")),
    link(address("activity", { server: server_id }), "activity"),
  ];
  const about = html(
    "div",
    "",
    html(
      "div",
      "",
      html("strong", "", `${server_id} `),
      state === "ready" && failing_for ? badge("ready for others", "warn") : badgeOf(STATES, state),
      seen_at && html("span", "muted", ` seen ${ago(secondsOf(seen_at))}`),
    ),
    html("small", "", ...joined(facts)),
    isTroubled(backend) && keyed("scope", html("p", "", `It ${describeScope(backend)}.`)),
    ...(backend.only_for_users ? [] : describeFailure(backend)),
    failing_for &&
      keyed(
        "users",
        html("div", "trouble", list(`troubles ${keyOf(backend)}`, failing_for, describeTrouble)),
      ),
    describeOutcome(backend),
  );
  return keyed(keyOf(backend), html("li", "item", about, session.admin && buildActions(backend)));
}

/** @param {FormData} form */
function entryOf(form) {
  /** @param {string} name */
  const text = (name) => String(form.get(name) ?? "").trim() || undefined;
  const common = {
    server_id: text("server_id"),
    transport: text("transport"),
    shared: form.has("shared") || undefined,
    ...(form.has("owner") ? { [String(form.get("tier"))]: String(form.get("owner")).trim() } : {}),
  };
  if (!form.has("command"))
    return { ...common, url: text("url"), auth_header: text("auth_header"), auth_value: text("auth_value") };
  const variables = linesOf(text("env") ?? "").map((line) => {
    const [, name, value] = line.match(/^\s*([^=\s]+)=(.*)$/) ?? [];
    if (!name) throw new Error("each variable takes the form NAME=value");
    return [name, value];
  });
  return {
    ...common,
    command: text("command"),
    args: linesOf(text("args") ?? ""),
    env: Object.fromEntries(variables),
  };
}

const addForm = /** @type {HTMLFormElement} */ (byId("add"));

function fitAddForm() {
  const isCommand = field("add-transport").value === "stdio";
  field("add-local").disabled = !isCommand;
  field("add-remote").disabled = isCommand;
  field("add-owner").disabled = !field("add-tier").value;
}

async function add() {
  show("backend-news");
  try {
    const { server_id, state, tools, warnings } = await addBackend(entryOf(new FormData(addForm)));
    const how = state === "sign_in" ? ". It needs a sign-in." : `, with ${counted(tools, "tool")}.`;
    show(
      "backend-news",
      notice("success", `Added ${server_id}${how}`),
      ...warnings.map((text) => notice("", text)),
    );
    addForm.reset();
    fitAddForm();
    announceAction();
  } catch (error) {
    show("backend-news", notice("failure", `Not added: ${messageOf(error)}.`));
  }
}

addForm.addEventListener("change", fitAddForm);
addForm.addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy(byId("add-submit"), add);
});

/** Those in trouble come first. @param {Backend[]} backends @param {string} filter */
function draw(backends, filter) {
  byId("adding").hidden = !session.admin;
  field("add-command").disabled = !session.may_add_commands;
  show("add-command", session.may_add_commands ? "Command" : "Command (needs allow_admin_commands)");
  const rows = backends
    .filter((it) =>
      [it.server_id, it.user, it.channel, describeScope(it)].join("\n").toLowerCase().includes(filter),
    )
    .sort((a, b) => Number(isTroubled(b)) - Number(isTroubled(a)));
  show(
    "backends",
    rows.length
      ? list("backends", rows, describeBackend)
      : keyed("none", empty(backends.length ? "No backend matches." : "No backends yet.")),
    !session.admin && askForAdmin("add, recheck, disable or remove a backend"),
  );
}

/** @type {import("./main.js").View} */
export const backendsView = {
  everyMs: 1000,
  async load(params) {
    const { backends } = await fetchBackends();
    return () => draw(backends, params.get("q")?.toLowerCase() ?? "");
  },
};
