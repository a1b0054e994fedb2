// The totals, the plots and the money.
import { field, html, show } from "./dom.js";
import { brief, counted, dollars, duration, percent, ratio, rough, whole } from "./format.js";
import { Plot } from "./plot.js";

/** @typedef {import("./api.js").Stats} Stats */
/** @typedef {import("./api.js").Count} Count */
/** @typedef {import("./api.js").Stage} Stage */

const plots = {
  calls: new Plot("plot-calls"),
  tokens: new Plot("plot-tokens"),
  latency: new Plot("plot-latency"),
  tools: new Plot("plot-tools"),
  rates: new Plot("plot-rates"),
};

/** The one measure of saving: it is net of the meta-tools, so with a small catalog it is a cost.
 * @param {Stats} stats */
const netTokens = (stats) =>
  stats.catalog_tokens - stats.routed_tokens - stats.meta_tool_tokens * stats.find_calls;

/** @param {Stats} stats */
function showTotals(stats) {
  const ready = stats.backends.filter((backend) => backend.state === "ready").length;
  const tools = stats.backends.reduce((sum, backend) => sum + backend.tools, 0);
  const net = netTokens(stats);
  const saving =
    net < 0
      ? "The catalog is too small to gain"
      : `${percent(ratio(net, stats.catalog_tokens))} of the full catalog`;
  const { p50, p95 } = stats.latency_ms.search;
  /** @param {number} count @param {string} remark */
  const ifAny = (count, remark) => (count ? remark : "None yet");
  const totals = [
    [
      "Searches",
      whole(stats.find_calls),
      ifAny(stats.find_calls, `${percent(ratio(stats.found, stats.find_calls))} found tools`),
    ],
    [
      "Invokes",
      whole(stats.invoke_calls),
      ifAny(stats.invoke_calls, `${whole(stats.invoke_failures)} failed or refused`),
    ],
    [net < 0 ? "Tokens added" : "Tokens saved", brief(Math.abs(net)), ifAny(stats.find_calls, saving)],
    ["Median search", duration(p50), ifAny(stats.find_calls, `95% within ${duration(p95)}`)],
    ["Tools", whole(tools), `${ready} of ${counted(stats.backends.length, "backend")} ready`],
  ];
  show(
    "totals",
    ...totals.map(([name, figure, remark]) =>
      html("div", "", html("dt", "", name), html("dd", "figure", figure), html("dd", "muted", remark)),
    ),
  );
}

/** @param {Stats} stats */
function showPlots(stats) {
  const { series } = stats;
  const period = { from: series.from, step: series.step };
  /** @param {string} name @param {string} tone @param {Count} count */
  const sum = (name, tone, count) => ({ name, tone, values: series[count], overall: stats[count] });
  /** @param {string} name @param {string} tone @param {Count} count */
  const perSearch = (name, tone, count, extra = 0) => ({
    name,
    tone,
    values: series[count].map((value, i) =>
      ratio(value + extra * series.find_calls[i], series.find_calls[i]),
    ),
    overall: ratio(stats[count] + extra * stats.find_calls, stats.find_calls),
  });
  /** @param {string} name @param {string} tone @param {Stage} stage */
  const median = (name, tone, stage) => ({
    name,
    tone,
    values: series.p50_ms[stage],
    overall: stats.latency_ms[stage].p50,
  });

  const calls = [
    sum("Searches", "blue", "find_calls"),
    sum("Invokes", "teal", "invoke_calls"),
    sum("Routes", "violet", "route_calls"),
  ];
  const tokens = [
    perSearch("Full catalog", "amber", "catalog_tokens"),
    perSearch("Answer and meta-tools", "teal", "routed_tokens", stats.meta_tool_tokens),
  ];
  const stages = [
    median("Retrieval", "blue", "retrieval"),
    median("Judge", "amber", "judge"),
    median("Invoke", "teal", "invoke"),
    ...(stats.route_calls ? [median("Route", "violet", "route")] : []),
  ];
  const tools = [perSearch("Mean", "blue", "tools_returned")];
  const rates = [
    perSearch("Clarify", "amber", "clarify"),
    perSearch("Fallback", "red", "degraded"),
    perSearch("Nothing fits", "violet", "none"),
  ];
  plots.calls.update({ ...period, kind: "bars", traces: calls, format: brief, least: 2 });
  plots.tokens.update({ ...period, kind: "lines", traces: tokens, format: brief, least: 2 });
  plots.latency.update({ ...period, kind: "log", traces: stages, format: duration, least: 1 });
  plots.tools.update({ ...period, kind: "lines", traces: tools, format: rough, least: 2 });
  plots.rates.update({ ...period, kind: "lines", traces: rates, format: percent, least: 0.2 });
}

/** @param {Stats} stats */
export function showMoney(stats) {
  for (const [id, value] of Object.entries({
    price: stats.assumed.price_per_million_tokens,
    turns: stats.assumed.turns_per_month,
  }))
    field(id).defaultValue = String(value);
  const catalog = ratio(stats.catalog_tokens, stats.find_calls);
  const sent = ratio(stats.routed_tokens, stats.find_calls);
  const net = ratio(netTokens(stats), stats.find_calls);
  show(
    "measured",
    ...(net === null
      ? [html("p", "muted", "No searches in this period.")]
      : [
          html(
            "p",
            "",
            html("strong", "", `${whole(Math.abs(net))} tokens`),
            net < 0 ? " more a turn" : " fewer a turn",
          ),
          html(
            "p",
            "muted",
            `Catalog ${whole(catalog)} − answer ${whole(sent)} − meta-tools ${whole(stats.meta_tool_tokens)}`,
          ),
        ]),
  );
  const [price, turns] = [field("price").valueAsNumber, field("turns").valueAsNumber];
  const monthly = net !== null && price >= 0 && turns >= 0 ? (net * turns * price) / 1e6 : null;
  show(
    "projection",
    html("span", "figure", dollars(monthly && Math.abs(monthly))),
    html("span", "muted", ` ${monthly && monthly < 0 ? "lost" : "saved"} a month, before any prompt caching`),
  );
}

/** @param {Stats} stats */
export function showTraffic(stats) {
  showTotals(stats);
  showPlots(stats);
  showMoney(stats);
}
