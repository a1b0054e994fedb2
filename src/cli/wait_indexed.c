/* Waiting for first indexing, for the commands that answer once. */
#include "cli/command.h"

#include "base/log.h"
#include "service/search.h"

#define PROGRESS_SECONDS 1
#define NAMES_SHOWN 3

/* "files, memory (3 of 5 servers ready)", or NULL if nothing is pending. */
static char *describe_pending(const Scope *scope) {
    g_autoptr(GString) names = g_string_new(NULL);
    size_t pending = 0;
    for (size_t i = 0; i < scope->count; i++)
        if (scope->servers[i]->pending && pending++ < NAMES_SHOWN)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", scope->servers[i]->spec->id);
    if (!pending)
        return NULL;
    return g_strdup_printf("%s%s (%zu of %zu servers ready)", names->str,
                           pending > NAMES_SHOWN ? ", ..." : "", scope->count - pending, scope->count);
}

static bool can_do_without_pending(Service *service, const Scope *scope, const Query *query) {
    for (size_t i = 0; i < scope->count; i++) {
        const Server *server = scope->servers[i];
        if (server->pending &&
            backends_state(service->backends, server->spec, scope->caller.user) != BACKEND_STARTING)
            return false;
    }
    g_autoptr(Answer) answer =
        models_downloading(service->models) ? NULL : search_try(service, scope, query, NULL, NULL);
    return answer && answer->hits->len;
}

void invocation_await_index(Service *service, const Caller *caller, const Query *query, double patience) {
    service_start(service);
    Deadline next_try = deadline_in(patience);
    g_autofree char *shown = NULL;
    for (Deadline next_report = deadline_in(PROGRESS_SECONDS);;) {
        g_autoptr(Scope) scope = service_scope(service, caller);
        g_autofree char *pending = describe_pending(scope);
        if (!pending)
            return;
        if (query && deadline_passed(next_try)) {
            if (can_do_without_pending(service, scope, query)) {
                log_warn("not searched, since still starting: %s", pending);
                return;
            }
            patience = MAX(patience * 2, PROGRESS_SECONDS); /* a search may cost a call to an LLM */
            next_try = deadline_in(patience);
        }
        if (deadline_passed(next_report)) {
            next_report = deadline_in(PROGRESS_SECONDS);
            if (g_strcmp0(pending, shown) != 0 && !models_downloading(service->models)) {
                log_info("indexing %s", pending);
                g_free(shown);
                shown = g_steal_pointer(&pending);
            }
        }
        ingest_wait(service->ingest, scope->catalog, next_report, NULL);
    }
}
