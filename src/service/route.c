#include "service/route.h"

RouteDecision *route_decide(Service *service, const RouteRequest *route, const char *token_id,
                            const char *traceparent, GError **error) {
    gint64 start = g_get_monotonic_time();
    g_autoptr(Catalog) catalog = ingest_catalog(service->ingest);
    RouteDecision *decision = door_decide(service->door, catalog, route, error);
    if (!decision)
        return NULL;
    Event event = {.kind = EVENT_ROUTE,
                   .caller = {route->user, route->channel, .preset = decision->preset->name},
                   .token_id = token_id,
                   .outcome = via_name(decision->via),
                   .reason = decision->reason,
                   .degraded = decision->degraded,
                   .request = route->request,
                   .micros = g_get_monotonic_time() - start,
                   .trace = telemetry_trace(service->telemetry, traceparent)};
    telemetry_record(service->telemetry, &catalog->config->settings, &event);
    return decision;
}
