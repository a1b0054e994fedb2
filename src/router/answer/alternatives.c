#include "router/answer/alternatives.h"

#include "base/text.h"
#include "router/answer/prerequisites.h"
#include "router/features.h"

enum { MAX_GENERAL = 2, MAX_BEFORE = 4, HITS_EXAMINED = 8 };

typedef struct {
    Answer *answer;
    const Scope *scope;
    const Query *query;
} Gathering;

static bool is_offered(const Answer *answer, const Tool *tool) {
    for (guint i = 0; i < answer->hits->len; i++)
        if (g_array_index(answer->hits, Hit, i).tool == tool)
            return true;
    for (guint i = 0; i < answer->alternatives->len; i++)
        if (g_array_index(answer->alternatives, Alternative, i).hit.tool == tool)
            return true;
    return false;
}

/* Every alternative passes through here, so none is one that could not have been a hit. */
static bool offer(const Gathering *self, Hit hit, Role role, const char *why) {
    GArray *list = self->answer->alternatives;
    if (list->len >= MAX_ALTERNATIVES || is_offered(self->answer, hit.tool) ||
        list_has(self->query->exclude, hit.tool->id) ||
        gate_access(self->scope, hit.server, hit.tool, (Flags){0}) > ACCESS_NEEDS_FLAG ||
        query_reach(self->query, hit.server) != REACH_OK)
        return false;
    Alternative alternative = {hit, role, g_strdup(why)};
    g_array_append_val(list, alternative);
    return true;
}

static void offer_runners_up(const Gathering *self, const Plan *plan, const Judgement *judgement,
                             size_t rank) {
    for (guint i = 0; i < plan->searches->len; i++) {
        const StepDecision *decision = &judgement->decisions[i];
        const Candidate *other = rank < decision->runner_up_count ? decision->runners_up[rank] : NULL;
        if (other)
            offer(self, (Hit){other->server, other->tool, other->fit, (int)i}, ROLE_INSTEAD,
                  decision->count ? "may fit instead" : "nearest");
    }
}

static size_t offer_habit(const Gathering *self, Hit hit) {
    const Precedents *precedents = &self->query->precedents;
    const char *id = precedents->before ? precedents->before(hit.tool, precedents->data) : NULL;
    g_autofree char *why = id ? g_strdup_printf("usually called before %.100s", hit.tool->id) : NULL;
    hit.tool = id ? scope_tool(self->scope, id, &hit.server) : NULL;
    return hit.tool && !server_policy(hit.server, hit.tool)->traits.destructive &&
           offer(self, hit, ROLE_BEFORE, why);
}

static void offer_prerequisites(const Gathering *self, const Plan *plan) {
    const GArray *hits = self->answer->hits;
    size_t offered = 0;
    for (guint i = 0; i < MIN(hits->len, HITS_EXAMINED) && offered < MAX_BEFORE; i++) {
        Hit hit = g_array_index(hits, Hit, i);
        offered += offer_habit(self, hit);
        Prerequisite found[MAX_PREREQUISITES];
        size_t count = prerequisites_of(self->scope, hit.server, hit.tool, plan->request->text, found);
        for (size_t p = 0; p < count; p++) {
            offered += offer(self, (Hit){hit.server, found[p].tool, 0, hit.step}, ROLE_BEFORE, found[p].why);
            g_free(found[p].why);
        }
    }
}

/* A shell may do anything. Any other general tool only serves its own service, which the step must name or
 * its nearest tool belong to. */
static void offer_general(const Gathering *self, const Search *search, int step, size_t *offered) {
    static const char *const whys[] = {[GENERAL_SHELL] = "runs any command",
                                       [GENERAL_SCRIPT] = "runs any code for its service",
                                       [GENERAL_SQL] = "runs SQL that you write",
                                       [GENERAL_API] = "makes any request to its service"};
    size_t nearest = search->candidates->len ? search_candidate(search, 0)->server_place : SIZE_MAX;
    for (int shells = 0; shells < 2; shells++)
        for (size_t s = 0; s < self->scope->count && *offered < MAX_GENERAL; s++) {
            const Server *server = self->scope->servers[s];
            if (!scope_summary(self->scope, s)->has_general_tools ||
                (!shells && s != nearest && !phrase_names_server(search->phrase, server)))
                continue;
            const GArray *general = server->listing->general;
            for (guint i = 0; i < general->len && *offered < MAX_GENERAL; i++) {
                GeneralTool each = g_array_index(general, GeneralTool, i);
                if (!shells || each.kind == GENERAL_SHELL)
                    *offered += offer(self, (Hit){server, each.tool, 0, step}, ROLE_INSTEAD, whys[each.kind]);
            }
        }
}

void alternatives_gather(Answer *answer, const Scope *scope, const Query *query, const Plan *plan,
                         const Judgement *judgement) {
    Gathering self = {answer, scope, query};
    offer_runners_up(&self, plan, judgement, 0);
    offer_prerequisites(&self, plan);
    offer_runners_up(&self, plan, judgement, 1);
    size_t general = 0;
    for (guint i = 0; !judgement->doubt && i < plan->searches->len; i++) {
        const StepDecision *decision = &judgement->decisions[i];
        /* Where the right tool is denied or held, a shell would be a way round the operator's word. */
        if (!decision->blocked && (!decision->count || (decision->contested && decision->runner_up_count)))
            offer_general(&self, plan_search(plan, i), (int)i, &general);
    }
    for (size_t rank = 2; rank < MAX_RUNNERS_UP; rank++)
        offer_runners_up(&self, plan, judgement, rank);
}
