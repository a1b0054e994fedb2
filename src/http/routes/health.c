/* /healthz: for a load balancer. It says nothing of backends or the store, which a replica outlives. */
#include "http/exchange.h"

static void report_health(WebRequest *request) {
    if (atomic_load(&request->exchange->site->draining))
        web_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "shutting down");
    else
        web_reply_json(request, MHD_HTTP_OK, "{\"status\":\"ok\"}");
}

const Route health_routes[] = {{"GET", "/healthz", GUARD_NONE, report_health}, {0}};
