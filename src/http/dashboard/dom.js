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

/** @type {Map<string, string>} */
const shown = new Map();

/**
 * Rebuilds a panel only if its data changed, so that a refresh leaves focus, selection and open details alone.
 * @template T
 * @param {string} id @param {T} data @param {(data: T) => Child[]} build
 */
export function show(id, data, build) {
  const text = JSON.stringify(data);
  if (shown.get(id) === text) return;
  shown.set(id, text);
  byId(id).replaceChildren();
  fill(byId(id), {}, build(data));
}

/** @param {string} text */
export const empty = (text) => html("p", "empty", text);

/** @param {string} text @param {string} tone */
export const badge = (text, tone = "") => html("span", `badge ${tone}`, text);

/** @param {string} summary @param {string} text */
export const folded = (summary, text) =>
  html("details", "", html("summary", "", summary), html("pre", "", text));

/** @param {number} share from 0 to 1 @param {string} classes */
export const meter = (share, classes) =>
  svg(
    "svg",
    { class: `meter ${classes}`, "aria-hidden": "true" },
    svg("rect", { width: `${share * 100}%`, height: "100%" }),
  );

/** @param {string} label @param {...Child} children */
export const scrolling = (label, ...children) =>
  fill(html("div", "scroll"), { tabindex: 0, role: "group", "aria-label": label }, children);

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

/**
 * A list that builds its items a page at a time, since a catalog may have tens of thousands.
 * @template T
 * @param {T[]} items @param {(item: T) => Child[]} build
 */
export function list(items, build) {
  const lines = html("ul", "");
  const more = html("button", "more");
  const grow = () => {
    const count = lines.childElementCount;
    lines.append(...items.slice(count, count + PAGE_ITEMS).map((item) => html("li", "", ...build(item))));
    more.textContent = `Show more (${items.length - lines.childElementCount} left)`;
    more.hidden = lines.childElementCount === items.length;
  };
  more.addEventListener("click", grow);
  grow();
  return html("div", "", lines, more);
}
