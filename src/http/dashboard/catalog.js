// The catalog by cluster, and what the review of its tools found.
import { badge, empty, folded, html, list, meter, scrolling, show } from "./dom.js";
import { counted, moment } from "./format.js";

/** @typedef {import("./api.js").Report} Report */

const GRAVE = new Set(["held", "broken"]);

/** @param {import("./api.js").Cluster} cluster @param {number} largest @param {Set<string>} flagged */
function describeCluster({ id, label, size, tools }, largest, flagged) {
  const findings = tools.filter((tool) => flagged.has(tool)).length;
  const remark = ` ${counted(size, "tool")}${findings ? `, ${findings} with findings` : ""}`;
  const name = html("bdi", "", id ? label : "Not yet clustered");
  const details = html(
    "details",
    "",
    html("summary", "", meter(size / largest, "blue"), name, html("small", "", remark)),
  );
  const members = () =>
    list(tools, (tool) => [html("code", "", tool), " ", flagged.has(tool) && badge("finding", "warn")]);
  details.addEventListener("toggle", () => details.append(members()), { once: true });
  return details;
}

/** @param {Pick<Report, "clusters" | "findings">} report */
function buildClusters({ clusters, findings }) {
  if (!clusters.length) return [empty("No tools yet.")];
  const flagged = new Set(findings.map((finding) => finding.tool_id));
  const bySize = [...clusters].sort((a, b) => b.size - a.size);
  return [
    scrolling(
      "Clusters",
      list(bySize, (cluster) => [describeCluster(cluster, bySize[0].size, flagged)]),
    ),
  ];
}

/** @param {import("./api.js").Finding} finding */
const describeFinding = ({ tool_id, user, kind, message, suggestion }) => [
  badge(kind.replace("_", " "), GRAVE.has(kind) ? "bad" : "warn"),
  " ",
  html("code", "", tool_id),
  user && html("small", "", `as listed for ${user}`),
  html("p", "", message),
  suggestion && folded("Suggested change", suggestion),
];

/** @param {import("./api.js").Change} change */
const describeChange = ({ tool_id, kind, at, diff }) => [
  badge(kind),
  " ",
  html("code", "", tool_id),
  html("span", "muted", ` ${moment(at)}`),
  diff && folded("What changed", diff),
];

/** @param {Report} report */
function buildFindings({ tools, findings, changes, llm }) {
  const gravestFirst = [...findings].sort((a, b) => Number(GRAVE.has(b.kind)) - Number(GRAVE.has(a.kind)));
  return [
    llm && html("p", "warn", `The LLM's review is paused: ${llm.error}`),
    scrolling(
      "Findings",
      findings.length
        ? list(gravestFirst, describeFinding)
        : empty(tools ? `None, in ${counted(tools, "tool")}.` : "No tools yet."),
      changes.length > 0 && html("h3", "", "Recent changes"),
      changes.length > 0 && list(changes, describeChange),
    ),
  ];
}

/** @param {Report} report */
export function showCatalog(report) {
  show("clusters", { clusters: report.clusters, findings: report.findings }, buildClusters);
  show("findings", report, buildFindings);
}
