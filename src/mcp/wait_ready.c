#include "mcp/wait_ready.h"

#include "ingest/verify.h"
#include "mcp/request_table.h"
#include "mcp/tools/exposed.h"

#define WAIT_SECONDS 5
#define STRAGGLER_SECONDS 1 /* once something can be served, and only just after our start */
#define INDEXING_SECONDS 30 /* on top of a backend's time to start */
#define EXPOSED_SECONDS 8   /* from our start. Codex gives a server 10 to start and list. */
#define RELIST_SECONDS 10
#define RECHECK_SECONDS 1

Scope *wait_ready_scope(HostRequest *request) {
    Deadline deadline = deadline_in(WAIT_SECONDS);
    for (;;) {
        g_autoptr(Scope) scope = service_scope(request->service, &request->peer.identity->caller);
        if (scope->any_pending && scope->any_listed) {
            deadline = MIN(deadline, deadline_in(STRAGGLER_SECONDS));
            deadline = MIN(deadline,
                           request_table_started_at(request->requests) + WAIT_SECONDS * G_TIME_SPAN_SECOND);
        }
        if (!scope->any_pending ||
            !ingest_wait(request->service->ingest, scope->catalog, deadline, &request->cancel))
            return g_steal_pointer(&scope);
    }
}

Scope *wait_ready_exposed(HostRequest *request) {
    Deadline deadline = MAX(deadline_in(STRAGGLER_SECONDS), request_table_started_at(request->requests) +
                                                                EXPOSED_SECONDS * G_TIME_SPAN_SECOND);
    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    if (exposes_any(catalog->config))
        service_start(request->service);
    for (;;) {
        g_autoptr(Scope) scope = service_scope(request->service, &request->peer.identity->caller);
        if (!exposed_is_pending(scope) ||
            !ingest_wait(request->service->ingest, scope->catalog, deadline, &request->cancel))
            return g_steal_pointer(&scope);
    }
}

Scope *wait_ready_scope_for(Service *service, const Caller *caller, const char *server_id, Cancel *cancel) {
    for (Deadline deadline = 0;;) {
        g_autoptr(Scope) scope = service_scope(service, caller);
        const Server *server = scope_server(scope, server_id);
        if (!server || server->listing || server->spec->problem)
            return g_steal_pointer(&scope);
        if (!deadline) {
            deadline = deadline_in(server->spec->start_seconds + INDEXING_SECONDS);
            if (!server->pending)
                ingest_refresh(service->ingest, server->spec, caller->user);
        } else if (!server->pending || !ingest_wait(service->ingest, scope->catalog, deadline, cancel)) {
            return g_steal_pointer(&scope);
        }
    }
}

Scope *wait_ready_relisted(Service *service, const Caller *caller, const Server *server, Cancel *cancel) {
    verify_server(service->ingest, server->spec, caller->user, deadline_in(RELIST_SECONDS), cancel);
    return service_scope(service, caller);
}

static bool lists_the_same(const Server *a, const Server *b) {
    return !a->listing || !b->listing || g_str_equal(a->listing->content_hash, b->listing->content_hash);
}

Scope *wait_ready_changed(HostRequest *request, const Scope *seen) {
    verify_scope(request->service->ingest, seen, deadline_in(RECHECK_SECONDS), &request->cancel);
    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    if (catalog == seen->catalog)
        return NULL;
    g_autoptr(Scope) scope = scope_new(catalog, &seen->caller);
    for (size_t i = 0; i < MIN(scope->count, seen->count); i++)
        if (!lists_the_same(scope->servers[i], seen->servers[i]))
            return g_steal_pointer(&scope);
    return NULL;
}
