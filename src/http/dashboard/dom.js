// Builds the page's nodes. Strings only ever become text nodes: nothing here or elsewhere parses HTML, and the
// page's Trusted Types policy makes the browser refuse any attempt.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

const PAGE_ITEMS = 50;
// Characters that reorder or hide text. Joiners are left alone, since several scripts need them.
const DECEPTIVE = /[\u200b\u202a-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

/** @param {string} text */
const reveal = (text) =>
  text.replace(DECEPTIVE, (sign) => `⟨U+${sign.codePointAt(0)?.toString(16).toUpperCase()}⟩`);

/**
 * @template {Element} T
 * @param {T} node @param {Attributes} attributes @param {Child[]} children
 */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  for (const child of children) if (child) node.append(typeof child === "string" ? reveal(child) : child);
  return node;
}

/** @param {string} tag @param {string} classes @param {...Child} children */
export function html(tag, classes, ...children) {
  return fill(document.createElement(tag), classes ? { class: classes } : {}, children);
}

/** @param {string} tag @param {Attributes} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  const node = document.getElementById(id);
  if (!node) throw new Error(`the page has no #${id}`);
  return node;
}

/** @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** Names a node among its siblings, so that a refresh finds it again wherever it has moved.
 * @template {Element} T @param {string | number} key @param {T} node */
export const keyed = (key, node) => fill(node, { "data-key": key }, []);

/** @param {Node} node */
const keyOf = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/** These say what the reader has done with a node, and no refresh undoes that. */
const READERS_OWN = new Set(["open", "aria-busy"]);

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (READERS_OWN.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) old.onclick = fresh.onclick;
  reconcile(old, [...fresh.childNodes]);
  return old;
}

/** @param {Element} parent @param {Node[]} wanted */
function reconcile(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const alike = spare.get(keyOf(node));
    if (alike) alike.push(node);
    else spare.set(keyOf(node), [node]);
  }
  const nodes = wanted.map((fresh) => {
    const old = spare.get(keyOf(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  nodes.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

/**
 * Changes only what differs, so that a refresh leaves focus, selection, scrolling and open details alone.
 * @param {string} id @param {...Child} children
 */
export function show(id, ...children) {
  const focused = document.activeElement;
  reconcile(byId(id), [...html("div", "", ...children).childNodes]);
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    focused.focus({ preventScroll: true });
}

/** The address of a view. @param {string} view @param {Record<string, string | number | undefined>} params */
export function address(view, params = {}) {
  const given = Object.entries(params).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length ? `#${view}?${new URLSearchParams(given)}` : `#${view}`;
}

/** @param {string} href @param {...Child} children */
export const link = (href, ...children) => fill(html("a", ""), { href }, children);

/** @param {string} id @param {string} [version] */
export const toolLink = (id, version) => link(address("tool", { id, version }), html("code", "", id));

/** Those that are given, with `between` them. @param {Child[]} children */
export const joined = (children, between = " · ") =>
  children.filter(Boolean).flatMap((child, i) => (i ? [between, child] : [child]));

/** Marks a control as busy meanwhile, and does nothing if it is so already. Unlike a disabled control, it keeps
 * the focus. @param {Element} control @param {() => unknown} work */
export async function whileBusy(control, work) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  try {
    await work();
  } finally {
    control.removeAttribute("aria-busy");
  }
}

/** @param {string} label @param {(control: Element) => unknown} act */
export function button(label, act, classes = "plain") {
  const node = keyed(label, fill(html("button", classes), { type: "button" }, [label]));
  node.onclick = ({ currentTarget }) => {
    const control = /** @type {Element} */ (currentTarget); // it may be an older node that took over this handler
    whileBusy(control, () => act(control));
  };
  return node;
}

/** @param {string} question @param {string} verb @returns {Promise<boolean>} */
export function confirmed(question, verb) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  show("question", question);
  show("confirm-yes", verb);
  byId("confirm-yes").onclick = () => dialog.close("yes");
  byId("confirm-no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** @param {string} value @param {string} label */
export const option = (value, label) => keyed(value, fill(html("option", ""), { value }, [label]));

/** The lines that say something. @param {string} text */
export const linesOf = (text) => text.split("\n").filter((line) => line.trim());

/** @param {string} text */
export const empty = (text) => html("p", "empty", text);

/** @param {string} text @param {string} tone */
export const badge = (text, tone = "") => html("span", `badge ${tone}`, text);

/** @param {string} summary @param {Node | string} content */
export const folded = (summary, content) =>
  keyed(
    summary,
    html(
      "details",
      "",
      html("summary", "", summary),
      typeof content === "string" ? html("pre", "", content) : content,
    ),
  );

/** Lines of "- old" and "+ new". @param {string} text */
export const difference = (text) =>
  html(
    "pre",
    "tall",
    ...linesOf(text).map((line) => html("div", line.startsWith("-") ? "bad" : "good", line)),
  );

/** @param {number} share from 0 to 1 @param {string} classes */
export const meter = (share, classes) =>
  svg(
    "svg",
    { class: `meter ${classes}`, "aria-hidden": "true" },
    svg("rect", { width: `${share * 100}%`, height: "100%" }),
  );

/**
 * @template T
 * @param {T[]} rows
 * @param {[title: string, classes: string, cell: (row: T) => Child | Child[]][]} columns
 */
export function table(rows, columns) {
  const heads = columns.map(([title, classes]) => fill(html("th", classes), { scope: "col" }, [title]));
  const lines = rows.map((row) =>
    html("tr", "", ...columns.map(([, classes, cell]) => html("td", classes, ...[cell(row)].flat()))),
  );
  return html("table", "", html("thead", "", html("tr", "", ...heads)), fill(html("tbody", ""), {}, lines));
}

/** @type {Map<string, number>} how far the reader has opened each long list */
const lengths = new Map();

/**
 * A list that builds its items a page at a time, since a catalog may have tens of thousands.
 * @template T
 * @param {string} name @param {T[]} items @param {(item: T) => Element} build
 * @returns {HTMLElement}
 */
export function list(name, items, build) {
  const length = lengths.get(name) ?? PAGE_ITEMS;
  const more = button("Show more", (control) => {
    lengths.set(name, length + PAGE_ITEMS);
    if (control.parentElement) update(control.parentElement, keyed(name, list(name, items, build)));
  });
  const rest = items.length > length ? [more, html("span", "muted", ` ${items.length - length} left`)] : [];
  return keyed(name, html("div", "", html("ul", "", ...items.slice(0, length).map(build)), ...rest));
}

/** Links to a log's other pages. @param {string} view @param {URLSearchParams} params @param {string | number} [next] */
export function pager(view, params, next) {
  const filters = Object.fromEntries(params);
  const links = [
    params.has("before") &&
      keyed("newest", link(address(view, { ...filters, before: undefined }), "← Newest")),
    next !== undefined && keyed("older", link(address(view, { ...filters, before: next }), "Older →")),
  ];
  return links.some(Boolean) && html("div", "pager", ...links);
}
