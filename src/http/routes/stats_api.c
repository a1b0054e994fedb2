#include "http/routes/stats_api.h"

#include "base/json/writer.h"
#include "ingest/status.h"
#include "mcp/tools/meta_tools.h"
#include "review/review.h"
#include "service/search.h"
#include "telemetry/stats.h"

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

void stats_api_reply(WebRequest *request) {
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
    write_object_end(out);
    web_reply_take(request, 200, "application/json", g_steal_pointer(&out));
}

void stats_api_reply_quality(WebRequest *request) {
    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    g_autoptr(GError) error = NULL;
    g_autofree char *report = review_report(request->service->store, catalog, NULL, &error);
    if (report)
        web_reply_json(request, 200, report);
    else
        web_fail(request, error);
}
