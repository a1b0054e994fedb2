/* /admin/stats and /metrics: the figures, for programs. */
#include "telemetry/metrics.h"
#include "base/text.h"
#include "http/routes/stats_api.h"
#include "ingest/status.h"
#include "store/tables/tokens.h"

#define STATES (STATUS_OTHER_PROJECT + 1)

/* Only the org's servers are named: users add theirs under any name, and in any number. */
static void write_backends(GString *out, const GPtrArray *statuses) {
    size_t in_state[STATES] = {0};
    size_t tools = 0;
    size_t named = 0;
    metric_declare(out, "backend_up", "gauge", "1 if a server of the org tier is ready, else 0.");
    for (guint i = 0; i < statuses->len; i++) {
        const Status *status = statuses->pdata[i];
        in_state[status->state]++;
        tools += status_tool_count(status);
        if (status->server && status->spec->tier == TIER_ORG && status->state != STATUS_DISABLED &&
            named++ < MAX_LABELLED_SERIES)
            metric_sample(out, "backend_up", NAMES("server", status->spec->id),
                          status->state == STATUS_READY || status->state == STATUS_INDEXING);
    }
    metric_declare(out, "backends", "gauge", "Servers of every tier, by state.");
    for (StatusState state = 0; state < STATES; state++)
        metric_sample(out, "backends", NAMES("state", status_state_name(state)), (double)in_state[state]);
    metric_declare(out, "tools", "gauge", "Tools that are served.");
    metric_sample(out, "tools", NULL, (double)tools);
}

static void write_store(GString *out, Store *store) {
    bool unused = false;
    bool answers = tokens_ever_created(store, &unused, NULL); /* the smallest read that there is */
    metric_declare(out, "store_up", "gauge", "1 if the store answers, else 0.");
    metric_sample(out, "store_up", NULL, answers);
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
    web_reply_take(request, 200, "text/plain; version=0.0.4; charset=utf-8", out);
}

const Route metrics_routes[] = {
    {"GET", "/admin/stats", GUARD_ADMIN, stats_api_reply},
    {"GET", "/metrics", GUARD_NONE, show_metrics},
    {0},
};
