// The server's data, and its shapes. docs/observability.md says what the figures mean.

/**
 * @typedef {"find_calls" | "found" | "none" | "clarify" | "degraded" | "tools_returned" | "routed_tokens"
 *   | "catalog_tokens" | "tokens_saved" | "invoke_calls" | "invoke_failures" | "route_calls" | "dropped"} Count
 * @typedef {"search" | "retrieval" | "judge" | "invoke" | "route"} Stage
 * @typedef {Record<Count, number[]> & {from: number, step: number, p50_ms: Record<Stage, (number | null)[]>}} Series
 * @typedef {{cause: string, id: string}} Blocked
 * @typedef {{id: number, at: number, user?: string, request?: string, outcome: string, tools: string[],
 *   blocked?: Blocked[], times: number}} Miss
 * @typedef {{count: number, latest: Miss[]}} Misses
 * @typedef {{at: number, user?: string, request?: string, preset: string, via: string, reason?: string}} Route
 * @typedef {{tool_id: string, calls: number, failures: number, after_search: number, mean_ms: number}} ToolUse
 * @typedef {{user: string, state: string, seen_at?: string, error?: string, stderr?: string}} Trouble
 * @typedef {{server_id: string, state: string, tools: number, transport: string, target: string, source: string,
 *   user?: string, channel?: string, project?: string, seen_at?: string, error?: string, stderr?: string,
 *   only_for_users?: boolean, failing_for?: Trouble[]}} Backend
 * @typedef {Record<Count, number> & {
 *   series: Series,
 *   latency_ms: Record<Stage, {p50: number | null, p95: number | null}>,
 *   misses: {examined: number, nothing_found: Misses, never_called: Misses, asked_again: Misses},
 *   top_tools: ToolUse[],
 *   routes: {presets: {preset: string, count: number}[], latest: Route[]},
 *   meta_tool_tokens: number,
 *   assumed: {price_per_million_tokens: number, turns_per_month: number},
 *   recording: boolean,
 *   queue: {waiting: number, dropped: number, failing: boolean},
 *   backends: Backend[],
 *   held_tools: number,
 * }} Stats
 *
 * @typedef {{tool_id: string, user?: string, kind: string, message: string, suggestion?: string}} Finding
 * @typedef {{tool_id: string, kind: string, at: number, diff?: string}} Change
 * @typedef {{tools: number, findings: Finding[], changes: Change[], llm?: {error: string}}} Report
 * @typedef {{tool_id: string, is_instructions: boolean, user?: string, backend: string, version: string,
 *   reason: string, definition: unknown, diff: string}} Held
 *
 * @typedef {{id: number, at: number, ms: number, user?: string, channel?: string, preset?: string,
 *   token_id?: string}} Recorded
 * @typedef {Recorded & {kind: "search", outcome: string, request?: string, steps?: string[], exclude?: string[],
 *   groups?: string, widen: boolean, cut: boolean, tools: string[], blocked?: Blocked[], judge: string,
 *   degraded: boolean, called: boolean}} SearchEntry
 * @typedef {Recorded & {kind: "call", outcome: string, tool_id?: string, server_id?: string,
 *   search_id?: number}} CallEntry
 * @typedef {Recorded & {kind: "route", via: string, request?: string, reason?: string}} RouteEntry
 * @typedef {{entries: (SearchEntry | CallEntry | RouteEntry)[], next?: string}} Activity
 *
 * @typedef {{tool_id: string, fit: number, odds: number, retrieval: number, advice: number, named: boolean,
 *   chosen: boolean, verdict: string, features: Record<string, number>}} Candidate
 * @typedef {{text: string, kind: string, candidates: Candidate[]}} Search
 * @typedef {{judge: string, searches: Search[]}} Explanation
 * @typedef {{tool_id: string, description: string, needs?: string[], why?: string}} Offer
 * @typedef {{tools: Offer[], alternatives?: Offer[], question?: string, note?: string, indexing?: boolean,
 *   degraded?: boolean, ms: number, explanation?: Explanation,
 *   expected?: {tool_id: string, reason?: string, explanation?: Explanation}}} Trial
 *
 * @typedef {{tool_id: string, version: string, server_id: string, user?: string, channel?: string,
 *   listed_for?: string, class: string, pii: boolean, gate: string}} Standing
 * @typedef {{all: number, matching: number, page_size: number, tools: (Standing & {summary: string})[],
 *   servers: {server_id: string, tools: number}[], clusters: {id: number, label: string, tools: number}[]}} Tools
 * @typedef {Standing & {title?: string, description: string, reason?: string, definition: {inputSchema?: unknown},
 *   reserved_for: {groups: string[], users: string[]}[], twins: string[], findings: Finding[], changes: Change[],
 *   use: {offered: number, calls: {outcome: string, count: number, mean_ms: number, last_at: number}[]}}} Tool
 *
 * @typedef {{id: string, time: string, action: string, outcome: string, actor?: string, actor_kind: string,
 *   token_id?: string, target?: string, reason?: string}} AuditRecord
 * @typedef {{records: AuditRecord[], next?: number, waiting: boolean}} AuditPage
 * @typedef {{admin: boolean, name?: string, may_add_commands: boolean, now: number}} Session
 */

const PATIENCE_MS = 30000;
const ACTION_PATIENCE_MS = 300000; // a new command may download itself first
const KEY = "switchboard key";
const ENDED = "switchboard ended";

export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// The key lives in this tab alone, and out of the address, where it would be seen, bookmarked and passed on.
const linkKey = new URLSearchParams(location.search).get("key");
if (linkKey !== null) {
  sessionStorage.setItem(KEY, linkKey);
  history.replaceState(null, "", location.pathname + location.hash);
}

/** Without one, a proxy speaks for the visitor, or nobody does. */
export const hasKey = () => sessionStorage.getItem(KEY) !== null;

export const forgetKey = () => sessionStorage.removeItem(KEY);

/** Loading the page anew is the one way to be sure that nothing of the visit is left in it.
 * @param {string} reason */
export function endVisit(reason) {
  forgetKey();
  sessionStorage.setItem(ENDED, reason);
  document.body.replaceChildren();
  location.reload();
}

/** Why the last visit ended. It is told once. */
export function takeEnding() {
  const reason = sessionStorage.getItem(ENDED);
  sessionStorage.removeItem(ENDED);
  return reason;
}

/** A header holds bytes, and `fetch` throws on any character beyond them. @param {string} text */
const asHeader = (text) =>
  Array.from(new TextEncoder().encode(text.replace(/\p{Cc}/gu, "")), (byte) =>
    String.fromCharCode(byte),
  ).join("");

/**
 * Paths are relative, so the page also works under a proxy's prefix.
 * @param {string} path @param {object} [body] @param {Record<string, string>} [headers]
 * @returns {Promise<unknown>}
 */
async function ask(path, body, headers = { "X-Dashboard-Key": asHeader(sessionStorage.getItem(KEY) ?? "") }) {
  const response = await fetch(`dashboard/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: body ? { ...headers, "Content-Type": "application/json" } : headers,
    signal: AbortSignal.timeout(body ? ACTION_PATIENCE_MS : PATIENCE_MS),
  }).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Refusal(refusal.error ?? `the server answered ${response.status}`, response.status);
}

/** @typedef {URLSearchParams | Record<string, string>} Query */
/** @param {string} path @param {Query} query */
const read = (path, query) => ask(`${path}?${new URLSearchParams(query)}`);

export const fetchSession = () => /** @type {Promise<Session>} */ (ask("session"));
export const fetchBackends = () => /** @type {Promise<{backends: Backend[]}>} */ (ask("backends"));
export const fetchReport = () => /** @type {Promise<Report>} */ (ask("catalog"));
export const fetchHeld = () => /** @type {Promise<{held: Held[]}>} */ (ask("held"));
/** @param {string} range */
export const fetchStats = (range) => /** @type {Promise<Stats>} */ (read("stats", { range }));
/** @param {Query} query */
export const fetchActivity = (query) => /** @type {Promise<Activity>} */ (read("activity", query));
/** @param {Query} query */
export const fetchTools = (query) => /** @type {Promise<Tools>} */ (read("tools", query));
/** @param {Query} query */
export const fetchTool = (query) => /** @type {Promise<Tool>} */ (read("tool", query));
/** @param {Query} query */
export const fetchAudit = (query) => /** @type {Promise<AuditPage>} */ (read("audit", query));
/** @param {object} query */
export const fetchTrial = (query) => /** @type {Promise<Trial>} */ (ask("try", query));

/** @param {object} entry */
export const addBackend = (entry) =>
  /** @type {Promise<Backend & {warnings: string[]}>} */ (ask("add", entry));

/** @param {"recheck" | "disable" | "enable" | "sign-in" | "remove"} action @param {Backend} backend */
export function actOnBackend(action, { server_id, user, channel }) {
  const owner = new URLSearchParams(user ? { user } : channel ? { channel } : {});
  const reply = ask(`${action}/${encodeURIComponent(server_id)}?${owner}`, {});
  return /** @type {Promise<Partial<Backend> & {finished?: boolean, path?: string, url?: string}>} */ (reply);
}

/** @param {Held} held */
export const approve = ({ tool_id, user, backend, version }) =>
  ask("approve", { tool_id, user, backend, version });

/** Trades the token for a key, so that the token itself is never kept. @param {string} token */
export async function signIn(token) {
  const { key } = /** @type {{key: string}} */ (await ask("key", {}, { "X-Admin-Token": asHeader(token) }));
  sessionStorage.setItem(KEY, key);
}

export const signOut = () => ask("sign-out", {});
