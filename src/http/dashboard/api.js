// The server's data, and its shapes. docs/observability.md says what the figures mean.

/**
 * @typedef {"find_calls" | "found" | "none" | "clarify" | "degraded" | "tools_returned" | "routed_tokens"
 *   | "catalog_tokens" | "tokens_saved" | "invoke_calls" | "invoke_failures" | "route_calls" | "dropped"} Count
 * @typedef {"search" | "retrieval" | "judge" | "invoke" | "route"} Stage
 * @typedef {Record<Count, number[]> & {from: number, step: number, p50_ms: Record<Stage, (number | null)[]>}} Series
 * @typedef {{at: number, user?: string, request?: string, outcome: string, tools: string[],
 *   times: number}} Miss
 * @typedef {{count: number, latest: Miss[]}} Misses
 * @typedef {{at: number, user?: string, request?: string, preset: string, via: string, reason?: string}} Route
 * @typedef {{tool_id: string, calls: number, failures: number, after_search: number, mean_ms: number}} ToolUse
 * @typedef {{server_id: string, state: string, tools: number, transport: string, target: string, user?: string,
 *   channel?: string, error?: string, stderr?: string}} Backend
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
 * }} Stats
 *
 * @typedef {{tool_id: string, user?: string, kind: string, message: string, suggestion?: string}} Finding
 * @typedef {{id: number, label?: string, size: number, tools: string[]}} Cluster
 * @typedef {{tool_id: string, kind: string, at: number, diff?: string}} Change
 * @typedef {{tools: number, findings: Finding[], clusters: Cluster[], changes: Change[], llm?: {error: string}}} Report
 *
 * @typedef {{tool_id: string, fit: number, retrieval: number, advice: number, chosen: boolean, verdict: string,
 *   features: Record<string, number>}} Candidate
 * @typedef {{text: string, kind: string, candidates: Candidate[]}} Search
 * @typedef {{tools: {tool_id: string, description: string, read_only: boolean}[], question?: string, note?: string,
 *   indexing?: boolean, degraded?: boolean, ms: number, explanation?: {judge: string, searches: Search[]}}} Trial
 */

const PATIENCE_MS = 30000;
const key = new URLSearchParams(location.search).get("key");

/**
 * Paths are relative, so the page also works under a proxy's prefix.
 * @param {string} path @param {object} [body] @param {Record<string, string>} [headers]
 * @returns {Promise<unknown>}
 */
async function ask(path, body, headers = key ? { "X-Dashboard-Key": key } : {}) {
  const response = await fetch(`dashboard/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers,
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `the server answered ${response.status}`);
}

/** @param {string} range */
export const fetchStats = (range) => /** @type {Promise<Stats>} */ (ask(`stats?range=${range}`));

export const fetchReport = () => /** @type {Promise<Report>} */ (ask("catalog"));

/** @param {object} query */
export const fetchTrial = (query) => /** @type {Promise<Trial>} */ (ask("try", query));

/** @param {string} adminToken */
export const fetchKey = (adminToken) =>
  /** @type {Promise<{key: string}>} */ (ask("key", {}, { "X-Admin-Token": adminToken }));
