// Shows the view that the address names, and keeps it up to date.
import { activityView } from "./activity.js";
import { endVisit, Refusal } from "./api.js";
import { auditView } from "./audit.js";
import { backendsView } from "./backends.js";
import { catalogView } from "./catalog.js";
import { address, byId, field, html, show } from "./dom.js";
import { messageOf } from "./format.js";
import { overviewView } from "./overview.js";
import { reviewView } from "./review.js";
import { checkSession, openVisit } from "./session.js";
import { toolView } from "./tool.js";
import { trialView } from "./trial.js";

/**
 * @typedef {object} View
 * @property {(params: URLSearchParams) => Promise<() => void>} load fetches, and gives what draws the outcome,
 *   which is not called if the reader has moved on
 * @property {number} [everyMs] how often to load it again
 * @property {string} [tab] the view under which it is, if it has no tab of its own
 */

const TICK_MS = 2000;
const TYPING_MS = 150;

/** @type {Record<string, View>} */
const views = {
  overview: overviewView,
  activity: activityView,
  try: trialView,
  backends: backendsView,
  tools: catalogView,
  tool: toolView,
  review: reviewView,
  audit: auditView,
  "sign-in": { load: async () => () => {} },
};

function whereabouts() {
  const [, name, query] = location.hash.match(/^#([^?]*)\??(.*)$/) ?? [];
  const known = Object.hasOwn(views, name ?? "") ? name : "overview";
  return {
    name: known,
    view: views[known],
    section: byId(`view-${known}`),
    params: new URLSearchParams(query),
  };
}

/** @param {unknown} error */
function report(error) {
  if (error instanceof Refusal && error.status === 401) endVisit(`Access has ended: ${error.message}.`);
  else show("notices", html("p", "notice failure", `This page is not up to date: ${messageOf(error)}.`));
}

const loading = { turn: 0, due: 0, failed: false };

async function load() {
  const turn = ++loading.turn;
  const { view, section, params } = whereabouts();
  loading.due = Infinity;
  try {
    const draw = await view.load(params);
    if (turn !== loading.turn) return;
    draw();
    show("notices");
    loading.failed = false;
  } catch (error) {
    if (turn !== loading.turn) return;
    report(error);
    loading.failed = true;
  }
  loading.due = Date.now() + (loading.failed ? 0 : (view.everyMs ?? Infinity));
  section.removeAttribute("aria-busy");
}

/** @param {Element} section */
const filtersOf = (section) =>
  /** @type {HTMLFormElement | null} */ (section.querySelector("[data-filters]"));

/** @param {boolean} [moved] by the reader, from another place in the page */
function enter(moved) {
  const { name, view, section, params } = whereabouts();
  for (const other of Object.keys(views)) byId(`view-${other}`).hidden = other !== name;
  for (const tab of byId("views").children) {
    const current = tab.getAttribute("href") === address(view.tab ?? name);
    tab.ariaCurrent = current ? "page" : null;
    if (current) document.title = `${tab.textContent} · Switchboard`;
  }
  for (const control of /** @type {Iterable<HTMLInputElement>} */ (filtersOf(section)?.elements ?? []))
    control.value = params.get(control.name) ?? "";
  if (moved && !byId("views").contains(document.activeElement)) {
    section.querySelector("h2")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  section.setAttribute("aria-busy", "true");
  return load();
}

/** A view's filters are its address, so a reload, a bookmark and the way back all keep them.
 * @param {string} name @param {HTMLFormElement} form */
function followFilters(name, form) {
  let timer = 0;
  const apply = () => {
    if (whereabouts().name !== name) return;
    const values = [...new FormData(form)].map(([key, value]) => [key, String(value).trim()]);
    history.replaceState(null, "", address(name, Object.fromEntries(values)));
    load();
  };
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_MS);
  });
}

/** Access is checked even while the page is paused or out of sight, so that it never outlasts its key. */
async function tick() {
  try {
    await checkSession();
  } catch (error) {
    report(error);
    return;
  }
  if (!loading.failed) show("notices");
  if (field("live").checked && !document.hidden && Date.now() >= loading.due) load();
}

if (await openVisit()) {
  for (const name of Object.keys(views)) {
    const form = filtersOf(byId(`view-${name}`));
    if (form) followFilters(name, form);
  }
  addEventListener("hashchange", () => enter(true));
  addEventListener("acted", load);
  enter();
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, TICK_MS));
    await tick();
  }
}
