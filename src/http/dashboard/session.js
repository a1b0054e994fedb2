// Who is looking at the page: signing in, and out.
import { endVisit, fetchSession, forgetKey, hasKey, Refusal, signIn, signOut, takeEnding } from "./api.js";
import { address, button, byId, field, html, link, show, whileBusy } from "./dom.js";
import { messageOf, setServerTime } from "./format.js";

/** @type {import("./api.js").Session} */
export const session = { admin: false, may_add_commands: false, now: 0 };

/** Has the view loaded again, after an admin has changed what it shows. */
export const announceAction = () => dispatchEvent(new Event("acted"));

/** What stands in an action's place for the holder of a link. @param {string} purpose */
export const askForAdmin = (purpose) =>
  html(
    "p",
    "muted",
    link(address("sign-in", { then: location.hash }), "Sign in as an admin"),
    ` to ${purpose}.`,
  );

async function leave() {
  const reason = await signOut().then(
    () => "You have signed out.",
    (error) => `This tab has forgotten its key, but the server could not be told: ${messageOf(error)}.`,
  );
  history.replaceState(null, "", location.pathname);
  endVisit(reason);
}

export async function checkSession() {
  Object.assign(session, await fetchSession());
  setServerTime(session.now);
  show(
    "who",
    html("span", "muted wide-only", session.admin ? (session.name ?? "Admin") : "Read-only"),
    !session.admin && link(address("sign-in"), "Sign in"),
    hasKey() && button("Sign out", leave),
  );
}

/** A word processor or a chat program curls quotes and lengthens dashes. @param {string} token */
function adviceOn(token) {
  const odd = token.match(/[^ -~]|^["']/u)?.[0];
  return odd ? ` It has the character ${odd} in it, which may have come with copying it.` : "";
}

async function submitToken() {
  const token = field("token").value.trim();
  show("refusal");
  try {
    await signIn(token);
  } catch (error) {
    show("refusal", `Not signed in: ${messageOf(error)}.${error instanceof Refusal ? adviceOn(token) : ""}`);
    return;
  }
  const then = new URLSearchParams(location.hash.split("?")[1]).get("then");
  if (location.hash.startsWith(address("sign-in")))
    history.replaceState(null, "", then?.startsWith("#") ? then : address("overview"));
  location.reload();
}

/** @param {string | null} reason */
function lock(reason) {
  forgetKey();
  show("ended", reason);
  show("command", `switchboard dashboard --link-to ${location.origin}${location.pathname}`);
  byId("by-link").hidden = byId("view-sign-in").hidden = false;
  field("token").focus();
}

/** False if it has locked the page. Any other trouble is for the view to tell. */
export async function openVisit() {
  byId("unlock").addEventListener("submit", (event) => {
    event.preventDefault();
    if (event.submitter) whileBusy(event.submitter, submitToken);
  });
  const ending = takeEnding();
  const refusal = await checkSession().catch((error) => error);
  if (refusal instanceof Refusal && refusal.status === 401) {
    lock(hasKey() ? `Not opened: ${refusal.message}.` : ending);
    return false;
  }
  byId("views").hidden = byId("visit").hidden = false;
  return true;
}
