// The audit log, for admins.
import { fetchAudit } from "./api.js";
import { badge, byId, empty, folded, html, joined, keyed, pager, show } from "./dom.js";
import { moment, secondsOf } from "./format.js";
import { askForAdmin, session } from "./session.js";

const PAGE_RECORDS = "50";

/** @type {Record<string, string>} */
const TONES = { ok: "good", granted: "good", started: "blue", interim: "blue" };

/** @param {import("./api.js").AuditRecord} record */
function describeRecord(record) {
  const { id, time, action, outcome, actor, actor_kind, token_id, target, reason } = record;
  const nameless =
    actor_kind === "admin" ? "the admin token" : token_id ? `${actor_kind} ${token_id}` : actor_kind;
  const about = html(
    "div",
    "",
    html(
      "div",
      "",
      html("strong", "", action),
      " ",
      target && html("code", "", target),
      " ",
      badge(outcome, TONES[outcome] ?? "warn"),
    ),
    reason && html("p", "", reason),
    folded("The whole record", html("pre", "tall", JSON.stringify(record, null, 2))),
  );
  const facts = joined([actor ? `${actor} (${actor_kind})` : nameless, moment(secondsOf(time), true)]);
  return keyed(id, html("li", "item", about, html("small", "", ...facts)));
}

/** @type {import("./main.js").View} */
export const auditView = {
  everyMs: 3000,
  async load(params) {
    const page = session.admin && (await fetchAudit({ ...Object.fromEntries(params), limit: PAGE_RECORDS }));
    return () => {
      byId("audit-filters").hidden = !page;
      if (!page) return show("records", askForAdmin("read the audit log"));
      show(
        "records",
        page.waiting &&
          html("p", "warn", "Some records wait in a journal, since the store does not take them."),
        page.records.length
          ? html("ul", "", ...page.records.map(describeRecord))
          : keyed("none", empty("No record matches.")),
        pager("audit", params, page.next),
      );
    };
  },
};
