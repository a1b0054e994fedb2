#include "http/routes/monitoring.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "http/exchange.h"
#include "ingest/status.h"
#include "mcp/tools/meta_tools.h"
#include "review/review.h"
#include "service/search.h"
#include "store/audit_journal.h"
#include "store/losses.h"
#include "store/tables/tokens.h"
#include "telemetry/metrics.h"
#include "telemetry/stats.h"

#define STATES (STATUS_OTHER_PROJECT + 1)

/* For a load balancer. It says nothing of backends or the store, which a replica outlives. */
static void report_health(WebRequest *request) {
    /* Waits for the stored catalog to be read, so that no traffic is sent here before it can be served. */
    service_start(request->service);
    if (atomic_load(&request->exchange->site->draining))
        web_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "shutting down");
    else
        web_reply_json(request, MHD_HTTP_OK, "{\"status\":\"ok\"}");
}

/* Only the org's servers are named: users add theirs under any name, and in any number. */
static void write_backends(GString *out, const GPtrArray *statuses) {
    size_t in_state[STATES] = {0};
    size_t tools = 0;
    size_t named = 0;
    metric_declare(out, "backend_up", "gauge", "1 if a server of the org tier is ready, else 0.");
    for (guint i = 0; i < statuses->len; i++) {
        const Status *status = statuses->pdata[i];
        /* One user's lapsed sign-in is nothing to wake an operator for. */
        bool up = status->state == STATUS_READY || status->state == STATUS_INDEXING ||
                  (status->state == STATUS_SIGN_IN && status->for_some);
        in_state[status->state]++;
        tools += status_tool_count(status);
        if (status->server && status->spec->tier == TIER_ORG && status->state != STATUS_DISABLED &&
            named++ < MAX_LABELLED_SERIES)
            metric_sample(out, "backend_up", NAMES("server", status->spec->id), up);
    }
    metric_declare(out, "backends", "gauge", "Servers of every tier, by state.");
    for (StatusState state = 0; state < STATES; state++)
        metric_sample(out, "backends", NAMES("state", status_state_name(state)), (double)in_state[state]);
    metric_declare(out, "tools", "gauge", "Tools that are served.");
    metric_sample(out, "tools", NULL, (double)tools);
}

enum { PROBE_WAIT_MS = 1000 }; /* well within a scrape's timeout */

static void write_store(GString *out, Store *store) {
    bool unused = false;
    bool answers = tokens_ever_created(store, &unused, NULL); /* the smallest read that there is */
    metric_declare(out, "store_up", "gauge", "1 if the store answers, else 0.");
    metric_sample(out, "store_up", NULL, answers);
    metric_declare(out, "store_writable", "gauge", "1 if a write to the store succeeds just now, else 0.");
    metric_sample(out, "store_writable", NULL, answers && store_probe(store, PROBE_WAIT_MS, NULL));
    g_autofree char *loss = NULL;
    metric_declare(out, "store_lost", "gauge", "1 from the store's loss until a restore or `store accept`.");
    if (answers && store_find_loss(store, &loss, NULL))
        metric_sample(out, "store_lost", NULL, loss != NULL);
}

static void write_audit(GString *out, const Service *service) {
    metric_declare(out, "audit_held_up", "gauge",
                   "1 while the store does not take the audit journal, else 0.");
    metric_sample(out, "audit_held_up", NULL, audit_is_held_up(service->audit));
    metric_declare(out, "audit_waiting_bytes", "gauge", "Of audit records in the state folder.");
    metric_sample(out, "audit_waiting_bytes", NULL, (double)audit_journals_size(service->store));
}

static void show_metrics(WebRequest *request) {
    if (!web_is_admin(request)) {
        web_add_header(request, "WWW-Authenticate", "Bearer realm=\"switchboard\"");
        web_refuse(request, 401, "send the value of ROUTER_ADMIN_TOKEN, as X-Admin-Token or as Bearer");
        return;
    }
    GString *out = g_string_new(NULL);
    telemetry_write_metrics(request->service->telemetry, out);
    g_autoptr(GPtrArray) statuses = ingest_statuses(request->service->ingest, &(StatusQuery){0});
    write_backends(out, statuses);
    write_store(out, request->service->store);
    write_audit(out, request->service);
    web_reply_take(request, 200, "text/plain; version=0.0.4; charset=utf-8", out);
}

/* What a host pays in every prompt for using us at all. */
static gint64 meta_tool_tokens(void) {
    g_autoptr(GString) list = g_string_new("{");
    meta_tools_list(&(HostRequest){.revision = REVISION_MODERN}, list);
    return search_tokens(list->len);
}

static void write_settings(GString *out, const Settings *settings) {
    write_int(out, "meta_tool_tokens", meta_tool_tokens());
    write_object(out, "assumed");
    write_double(out, "price_per_million_tokens", settings->price_per_million_tokens);
    write_int(out, "turns_per_month", (gint64)settings->turns_per_month);
    write_object_end(out);
    write_bool(out, "recording", settings->telemetry);
    write_double(out, "retention_days", settings->retention_days);
}

static void write_queue(GString *out, QueueHealth health) {
    write_object(out, "queue");
    write_int(out, "waiting", (gint64)health.waiting);
    write_int(out, "dropped", (gint64)health.dropped);
    write_bool(out, "failing", health.failing);
    write_object_end(out);
}

/* A tool counts once, in however many users' listings it is. */
static gint64 count_held(const Catalog *catalog) {
    g_autoptr(GHashTable) held = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint s = 0; s < catalog->servers->len; s++) {
        const Server *server = catalog->servers->pdata[s];
        const Listing *listing = server->listing;
        for (size_t i = 0; listing && i < listing->count; i++)
            if (listing->tools[i].status == TOOL_HELD)
                g_hash_table_add(held, g_strconcat(server->spec->definition, listing->tools[i].id, NULL));
    }
    return g_hash_table_size(held);
}

void monitoring_reply_stats(WebRequest *request) {
    Service *service = request->service;
    telemetry_flush(service->telemetry);
    g_autoptr(GString) out = g_string_new("{");
    g_autoptr(GError) error = NULL;
    if (!stats_write(service->store, web_query(request, "range"), out, &error)) {
        web_fail(request, error);
        return;
    }
    g_autoptr(Catalog) catalog = ingest_catalog(service->ingest);
    g_autoptr(GPtrArray) statuses = ingest_statuses(service->ingest, &(StatusQuery){0});
    write_settings(out, &catalog->config->settings);
    write_queue(out, telemetry_health(service->telemetry));
    statuses_write(statuses, out);
    write_int(out, "held_tools", count_held(catalog));
    write_object_end(out);
    web_reply_take(request, 200, "application/json", g_steal_pointer(&out));
}

void monitoring_reply_quality(WebRequest *request) {
    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    g_autoptr(GError) error = NULL;
    g_autofree char *report = review_report(request->service->store, catalog, NULL, &error);
    if (report)
        web_reply_json(request, 200, report);
    else
        web_fail(request, error);
}

const Route monitoring_routes[] = {
    {"GET", "/healthz", GUARD_NONE, report_health},
    {"GET", "/metrics", GUARD_NONE, show_metrics}, /* it checks for itself, since a scraper sends Bearer */
    {"GET", "/admin/stats", GUARD_ADMIN, monitoring_reply_stats},
    {"GET", "/admin/quality", GUARD_ADMIN, monitoring_reply_quality},
    {0},
};
