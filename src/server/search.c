#include "server/search.h"

#include "base/bounds.h"

#define MAX_ERROR_CHARS 300

typedef struct {
    Service *service;
    const Scope *scope;
} Search;

static Reach reach_of(const Server *server, void *data) {
    const Search *search = data;
    if (server->spec->problem)
        return REACH_DOWN;
    switch (backends_state(search->service->backends, server->spec, search->scope->caller.user)) {
    case BACKEND_DOWN:
        return REACH_DOWN;
    case BACKEND_SIGN_IN:
        return REACH_SIGN_IN;
    default:
        return server->listing ? REACH_OK : server->pending ? REACH_STARTING : REACH_DOWN;
    }
}

static char *describe_missed(const Server *server, Reach reach, void *data) {
    const Search *search = data;
    const ServerSpec *spec = server->spec;
    const char *user = search->scope->caller.user;
    if (reach == REACH_SIGN_IN)
        return backends_sign_in_advice(search->service->backends, spec, user);
    if (reach != REACH_DOWN)
        return NULL;
    backends_retry(search->service->backends, spec, user);
    g_auto(BackendHealth) health = backends_health(search->service->backends, spec, user);
    g_autofree char *cause = text_flatten(spec->problem ? spec->problem : health.error, MAX_ERROR_CHARS);
    return *cause ? g_strdup_printf("Its last error: %s.", cause) : NULL;
}

static bool check_query(const Query *query, GError **error) {
    size_t steps = 0;
    size_t step_chars = 0;
    for (; query->steps && query->steps[steps]; steps++)
        step_chars += g_utf8_strlen(query->steps[steps], -1);
    if (text_is_blank(query->request) && !step_chars)
        return fail(error, SB_ERROR_INVALID, "`request` is empty: say what the user wants done");
    if (steps > MAX_STEPS)
        return fail(error, SB_ERROR_LIMIT, "`steps` has more than the limit of %d items", MAX_STEPS);
    if (g_utf8_strlen(query->request, -1) > MAX_REQUEST_CHARS || step_chars > MAX_REQUEST_CHARS)
        return fail(error, SB_ERROR_LIMIT,
                    "`%s` is longer than the limit of %d characters; leave out pasted content",
                    step_chars > MAX_REQUEST_CHARS ? "steps" : "request", MAX_REQUEST_CHARS);
    return true;
}

Answer *search_run(Service *service, const Scope *scope, const Query *query, GError **error) {
    if (!check_query(query, error))
        return NULL;
    Search search = {service, scope};
    Query full = *query;
    full.surroundings = (Surroundings){.reach = reach_of, .missed = describe_missed, .data = &search};
    return router_find(service->router, scope, &full);
}
