#include "router/answer/notes.h"

#include "base/text.h"
#include "protocol/server_info.h"
#include "router/features.h"

enum { NEAREST = 3, QUOTED_CHARS = 80, MAX_ID_CHARS = 200, UNLISTED_SHOWN = 5 };
#define SURE_BRAND 0.8F

void note_add(GString *note, const char *format, ...) {
    if (note->len > MAX_NOTE_BYTES)
        return;
    g_string_append(note, note->len ? " " : "");
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(note, format, arguments);
    va_end(arguments);
    if (note->len > MAX_NOTE_BYTES)
        g_string_append(note, " There is more to say: search for fewer steps at a time.");
}

/* The ids of the best usable candidates, between commas. May be empty. */
static char *nearest_ids(const Search *search) {
    GString *ids = g_string_new(NULL);
    size_t count = 0;
    for (guint i = 0; i < search->candidates->len && count < NEAREST; i++) {
        const Candidate *candidate = search_candidate(search, i);
        if (!candidate_is_usable(candidate))
            continue;
        g_autofree char *id = text_flatten(candidate->tool->id, MAX_ID_CHARS);
        g_string_append_printf(ids, "%s%s", count++ ? ", " : "", id);
    }
    return g_string_free(ids, FALSE);
}

typedef struct {
    GString *note;
    const Scope *scope;
    const Query *query;
    GHashTable *told; /* the servers and tools that have been dealt with */
} Writing;

/* Reporting a server also has it retried, so that is done even when a twin stood in and nothing is said. */
static void report_server(const Writing *self, const Server *server, const char *lead, bool silent) {
    static const char *const states[] = {
        [REACH_STARTING] = "is still starting; search again in a moment",
        [REACH_DOWN] = "is down",
        [REACH_SIGN_IN] = "needs sign-in",
    };
    Reach reach = query_reach(self->query, server);
    if (reach == REACH_OK || !g_hash_table_add(self->told, (void *)server))
        return;
    const Surroundings *surroundings = &self->query->surroundings;
    g_autofree char *more =
        surroundings->missed ? surroundings->missed(server, reach, surroundings->data) : NULL;
    if (!silent)
        note_add(self->note, "%s %s %s.%s%s", lead, server->spec->id, states[reach], more ? " " : "",
                 more ? more : "");
}

/* For a server that is listed in part. False if it is out of reach, which says more. */
static bool report_partial(GString *note, const Query *query, const Server *server) {
    if (query_reach(query, server) != REACH_OK)
        return false;
    note_add(note, "The server %s may have more tools: its list could not be read whole.", server->spec->id);
    return true;
}

void notes_write_server(GString *note, const Query *query, const Server *server) {
    if (server->summary.partial)
        report_partial(note, query, server);
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    report_server(&(Writing){.note = note, .query = query, .told = told}, server, "The server", false);
}

static void report_blocked(const Writing *self, const Candidate *blocked, bool silent) {
    if (blocked->reach == REACH_SIGN_IN) { /* the tool may have been listed with someone else's sign-in */
        report_server(self, blocked->server, "A tool may fit, but its server", silent);
        return;
    }
    g_autofree char *withheld = gate_explain(self->scope, blocked->server, blocked->tool, self->query->flags);
    g_autofree char *id = text_flatten(blocked->tool->id, MAX_ID_CHARS);
    g_autofree char *lead = g_strdup_printf("%s fits, but its server", id);
    if (!withheld)
        report_server(self, blocked->server, lead, silent);
    else if (!silent && g_hash_table_add(self->told, (void *)blocked->tool))
        note_add(self->note, "%s", withheld);
}

/* A server that was never listed has no tools to be judged by. It is reported if the phrase names it, or if
 * nothing else fits. */
static void report_unlisted(const Writing *self, const Search *search, bool unserved) {
    size_t shown = 0;
    for (int pass = 0; pass < (unserved ? 2 : 1) && !shown; pass++)
        for (size_t s = 0; s < self->scope->count && shown < UNLISTED_SHOWN; s++) {
            const Server *server = self->scope->servers[s];
            if (scope_summary(self->scope, s)->listed ||
                (pass == 0 && !phrase_names_server(search->phrase, server)))
                continue;
            report_server(self, server, "Not searched: the server", false);
            shown++;
        }
}

/* Servers that go unmentioned still need their retry: a blocked tool's own, when a twin stood in, and those
 * of its twins that are out of reach too. */
static void retry_passed_over(const Writing *self, const Search *search, const StepDecision *decision) {
    for (guint i = 0; decision->blocked && i < search->candidates->len; i++) {
        const Candidate *candidate = search_candidate(search, i);
        if (candidate == decision->blocked || candidate->wanted)
            report_blocked(self, candidate, true);
    }
}

/* Of the tools, only the candidates count, since the answer must not depend on a hidden one's words. */
static bool is_known(const Scope *scope, const Search *search, const Mention *mention) {
    for (guint i = 0; i < search->candidates->len; i++)
        if (candidate_use(search_candidate(search, i), mention->term))
            return true;
    for (size_t s = 0; s < scope->count; s++)
        if (text_spells(scope->servers[s]->aliases, mention->word))
            return true;
    return false;
}

/* Else the host might take a rival product's tool from among the alternatives. */
static void report_stranger(const Writing *self, const Search *search) {
    const Phrase *request = search->request;
    for (guint i = 0; i < request->mentions->len; i++) {
        const Mention *mention = &g_array_index(request->mentions, Mention, i);
        if (mention->well_known && mention->brand > SURE_BRAND && !is_known(self->scope, search, mention)) {
            note_add(self->note, "No connected server seems to be for \"%s\".", mention->word);
            return;
        }
    }
}

/* A server that lacks an action still has a nearest tool, and a wrong call of one that writes does harm. */
static void report_doubt(const Writing *self, const Plan *plan, const Search *search,
                         const Candidate *chosen) {
    float enough =
        chosen->features[FEATURE_VERB_IS_UNKNOWN] ? plan->thresholds->sure : plan->thresholds->margin;
    if (!search->phrase->is_step || chosen->tool->looks_read_only || chosen->named || chosen->odds > enough ||
        chosen->features[FEATURE_VERB_COVERED] || plan->judge != JUDGE_LOCAL)
        return;
    g_autofree char *id = text_flatten(chosen->tool->id, MAX_ID_CHARS);
    g_autofree char *text = text_flatten(search->phrase->text, QUOTED_CHARS);
    note_add(self->note, "%s is only the nearest tool to \"%s\": check that it does that.", id, text);
}

static void report_miss(const Writing *self, const Plan *plan, const Search *search) {
    g_autofree char *text = text_flatten(search->phrase->text, QUOTED_CHARS);
    if (search->phrase != plan->request)
        note_add(self->note, "No tool fits \"%s\".", text);
    else if (plan->request->foreign)
        note_add(self->note, "The search reads English: call again with `steps` written in English.");
    else
        note_add(self->note, "No tool fits this request.");
}

void notes_write(GString *note, const Scope *scope, const Query *query, const Plan *plan,
                 const Judgement *judgement, bool name_misses) {
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    Writing writing = {note, scope, query, told};
    const Search *missed = NULL;
    bool any_unserved = false;
    for (guint i = 0; i < plan->searches->len; i++) {
        const StepDecision *decision = &judgement->decisions[i];
        bool unserved = !decision->count && !decision->blocked;
        any_unserved |= unserved;
        if (decision->blocked && !decision->count)
            report_blocked(&writing, decision->blocked, false);
        if (unserved && name_misses && !judgement->doubt) {
            report_miss(&writing, plan, plan_search(plan, i));
            missed = plan_search(plan, i);
        }
        if (decision->count && name_misses)
            report_doubt(&writing, plan, plan_search(plan, i), decision->chosen[0]);
        report_unlisted(&writing, plan_search(plan, i), unserved);
    }
    if (missed)
        report_stranger(&writing, missed);
    for (guint i = 0; i < plan->searches->len; i++)
        retry_passed_over(&writing, plan_search(plan, i), &judgement->decisions[i]);
    for (size_t s = 0, shown = 0; any_unserved && s < scope->count && shown < UNLISTED_SHOWN; s++)
        if (scope_summary(scope, s)->partial)
            shown += report_partial(note, query, scope->servers[s]);
    if (!scope->count)
        note_add(note, "No servers are connected.");
    else if (missed && !query->widen)
        note_add(note, "If no alternative does it, try find_more_tools%s.",
                 plan_has_steps(plan) ? "" : ", with `steps`");
}

char *question_write(const Plan *plan, Doubt doubt) {
    static const char *const openings[] = {
        [DOUBT_VAGUE] = "What exactly should be done, to what, and in which service?",
        [DOUBT_EXHAUSTED] =
            "No connected tool does this. Which service should do it, or would something else help?",
    };
    g_autofree char *nearest = nearest_ids(plan_search(plan, 0));
    const char *advice =
        plan->request->foreign && !plan_has_steps(plan)
            ? " The search reads English, so first call again with `steps` written in English."
            : "";
    return g_strconcat(openings[doubt], advice, *nearest ? " The nearest choices: " : NULL, nearest, ".",
                       NULL);
}
