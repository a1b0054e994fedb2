#include "service/search.h"

#include "base/bounds.h"
#include "ingest/health.h"
#include "ingest/status.h"
#include "router/candidates.h"
#include "service/ownership.h"

#define MAX_ERROR_CHARS 300

typedef struct {
    Service *service;
    const Scope *scope;
    const char *token_id;
    GPtrArray *blocked; /* of text: see Event.blocked. NULL in a trial */
    /* The rest is of a trial, whose answer goes to someone other than the scope's caller. */
    const GPtrArray *statuses;
    const char *suspect; /* or NULL */
} Searching;

/* The process that runs a trial may never have called the backend, or only long ago. */
static BackendState state_in_trial(const Searching *search, const Server *server, BackendState own) {
    for (guint i = 0; i < search->statuses->len; i++) {
        const Status *status = search->statuses->pdata[i];
        if (status->seen_at && g_str_equal(status->spec->fingerprint, server->spec->fingerprint))
            return status->state == STATUS_DOWN      ? BACKEND_DOWN
                   : status->state == STATUS_SIGN_IN ? BACKEND_SIGN_IN
                                                     : BACKEND_IDLE;
    }
    return own;
}

static Reach reach_of(const Server *server, void *data) {
    const Searching *search = data;
    if (server->spec->problem)
        return REACH_DOWN;
    BackendState own = backends_state(search->service->backends, server->spec, search->scope->caller.user);
    switch (search->statuses ? state_in_trial(search, server, own) : own) {
    case BACKEND_DOWN:
        return REACH_DOWN;
    case BACKEND_SIGN_IN:
        return REACH_SIGN_IN;
    default:
        return server->listing ? REACH_OK : server->pending ? REACH_STARTING : REACH_DOWN;
    }
}

static const char *reach_name(Reach reach) {
    return reach == REACH_DOWN ? "down" : reach == REACH_SIGN_IN ? "sign_in" : "starting";
}

static void note_blocked(const Searching *search, const char *cause, const char *id) {
    g_autofree char *item = g_strconcat(cause, ":", id, NULL);
    if (!g_ptr_array_find_with_equal_func(search->blocked, item, g_str_equal, NULL))
        g_ptr_array_add(search->blocked, g_steal_pointer(&item));
}

/* It changes nothing: it only notes a best candidate that would likely do the job, and cannot be used. */
static void watch_ranking(Search *ranked, void *data) {
    const Searching *search = data;
    const Candidate *best = ranked->candidates->len ? search_candidate(ranked, 0) : NULL;
    if (best && !candidate_is_usable(best) && (ranked->exact || best->odds > 0))
        note_blocked(search,
                     best->access > ACCESS_NEEDS_FLAG ? gate_name(search->scope, best->server, best->tool)
                                                      : reach_name(best->reach),
                     best->tool->id);
}

static size_t suggest_suspect(const Search *ranked G_GNUC_UNUSED, const char *ids[MAX_SUGGESTED],
                              void *data) {
    ids[0] = ((const Searching *)data)->suspect;
    return ids[0] != NULL;
}

static char *describe_missed(const Server *server, Reach reach, void *data) {
    const Searching *search = data;
    const ServerSpec *spec = server->spec;
    const char *user = search->scope->caller.user;
    if (!server->listing)
        note_blocked(search, reach_name(reach), spec->id);
    if (reach == REACH_SIGN_IN) {
        health_record_soon(search->service->ingest, spec, user); /* it is known without a call */
        return backends_sign_in_advice(search->service->backends, spec, user);
    }
    if (reach != REACH_DOWN)
        return NULL;
    backends_retry(search->service->backends, spec, user);
    if (!caller_owns(&search->scope->caller, search->token_id, spec))
        return NULL;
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

static const char *outcome_name(Outcome outcome) {
    static const char *const names[] = {
        [OUTCOME_FOUND] = "found", [OUTCOME_NONE] = "none", [OUTCOME_CLARIFY] = "clarify"};
    return names[outcome];
}

gint64 search_tokens(size_t chars) {
    return (gint64)((chars + CHARS_PER_TOKEN - 1) / CHARS_PER_TOKEN);
}

static size_t chars_of(const char *text) {
    size_t count = 0;
    for (; text && *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

static size_t answer_chars(const Answer *answer) {
    return chars_of(answer->shown) + chars_of(answer->question) + chars_of(answer->note);
}

static void record(const Searching *search, const Query *query, CallContext context, TraceContext trace,
                   const Answer *answer, gint64 micros) {
    const Scope *scope = search->scope;
    g_autofree const char **tools = g_new0(const char *, answer->hits->len + 1);
    for (guint i = 0; i < answer->hits->len; i++)
        tools[i] = g_array_index(answer->hits, Hit, i).tool->id;
    g_autofree const char **blocked = g_new0(const char *, search->blocked->len + 1);
    for (guint i = 0; i < search->blocked->len; i++)
        blocked[i] = search->blocked->pdata[i];
    Event event = {.kind = EVENT_SEARCH,
                   .caller = scope->caller,
                   .token_id = context.token_id,
                   .outcome = outcome_name(answer->outcome),
                   .micros = micros,
                   .trace = trace,
                   .request = query->request,
                   .label = judge_kind_name(answer->judge),
                   .tools = tools,
                   .steps = (const char *const *)query->steps,
                   .exclude = (const char *const *)query->exclude,
                   .blocked = blocked,
                   .widened = query->widen,
                   .degraded = answer->degraded,
                   .retry = query->widen || (query->exclude && *query->exclude),
                   .routed_tokens = search_tokens(answer_chars(answer)),
                   .catalog_tokens = search_tokens(scope->prompt_chars),
                   .retrieval_micros = answer->retrieval_micros,
                   .judge_micros = answer->judge_micros};
    telemetry_record(search->service->telemetry, &scope->catalog->config->settings, &event);
}

static Answer *find(Searching *search, const Query *query, CallContext context) {
    Query full = *query;
    full.conversation = context.session; /* a session id is bound to its caller */
    full.surroundings = (Surroundings){
        .reach = reach_of, .missed = search->statuses ? NULL : describe_missed, .data = search};
    full.adviser = search->statuses ? (Adviser){.suggest = suggest_suspect, .data = search}
                                    : (Adviser){.advise = watch_ranking, .data = search};
    return learning_find(search->service->learning, search->service->router, search->scope, context, &full);
}

Answer *search_run(Service *service, const Scope *scope, const Query *query, CallContext context,
                   TraceContext trace, GError **error) {
    if (!check_query(query, error))
        return NULL;
    gint64 start = g_get_monotonic_time();
    g_autoptr(GPtrArray) blocked = g_ptr_array_new_with_free_func(g_free);
    Searching search = {.service = service, .scope = scope, .token_id = context.token_id, .blocked = blocked};
    Answer *answer = find(&search, query, context);
    if (!query->explain)
        record(&search, query, context, trace, answer, g_get_monotonic_time() - start);
    return answer;
}

Answer *search_try(Service *service, const Scope *scope, const Query *query, const char *suspect,
                   GError **error) {
    if (!check_query(query, error))
        return NULL;
    Query trial = *query;
    trial.explain = true;
    g_autoptr(GPtrArray) statuses = ingest_statuses(
        service->ingest, &(StatusQuery){.user = scope->caller.user, .for_no_user = !scope->caller.user});
    Searching search = {.service = service, .scope = scope, .statuses = statuses, .suspect = suspect};
    return find(&search, &trial, (CallContext){0});
}
