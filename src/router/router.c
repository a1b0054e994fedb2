#include "router/router.h"

#include "base/log.h"
#include "router/answer/alternatives.h"
#include "router/answer/notes.h"
#include "router/answer/overview.h"
#include "router/answer/render.h"
#include "router/cascade.h"
#include "router/explain.h"

enum { RANKING_LENGTH = 10, LOAD_WAIT_SECONDS = 20 };

struct Router {
    Models *models;
    Ranker *ranker;
    LlmJudge *llm;
    Briefings *briefings;
};

Router *router_new(Models *models) {
    Router *self = g_new(Router, 1);
    *self = (Router){models, ranker_new(), llm_judge_new(), briefings_new()};
    return self;
}

void router_free(Router *self) {
    ranker_free(self->ranker);
    llm_judge_free(self->llm);
    briefings_free(self->briefings);
    g_free(self);
}

/* One search, on its way to an answer. */
typedef struct {
    Router *router;
    const Scope *scope;
    const Query *query;
    const ModelSet *models;
    Plan *plan;
    Judgement judgement;
    Answer *answer;
    GString *note;
} Finding;

static bool holds_tool(const GArray *hits, const Tool *tool) {
    for (guint i = 0; i < hits->len; i++)
        if (g_array_index(hits, Hit, i).tool == tool)
            return true;
    return false;
}

static void add_hit(GArray *hits, const Candidate *candidate, guint step) {
    Hit hit = {candidate->server, candidate->tool, candidate->fit, (int)step};
    if (!holds_tool(hits, hit.tool))
        g_array_append_val(hits, hit);
}

static void rejudge(Finding *self, bool broad) {
    judgement_clear(&self->judgement);
    self->judgement = judge_plan(self->scope, self->query, self->plan, broad);
}

/* False if the LLM failed; the plan and judgement are then still sound. */
static bool ask_llm(Finding *self, GError **error) {
    const Query *query = self->query;
    LlmSearch search = {self->scope,
                        self->plan->request->text,
                        query->steps,
                        query->widen,
                        deadline_in(self->scope->catalog->config->llm.timeout_seconds),
                        query->cancel};
    g_auto(GStrv) rewritten = NULL;
    g_autoptr(Plan) bare = NULL;
    if (!plan_has_steps(self->plan) && self->judgement.contested) {
        search.steps = rewritten = llm_judge_rewrite(self->router->llm, &search, error);
        if (!rewritten)
            return false;
    }
    if (rewritten && *rewritten) {
        bare = self->plan;
        self->plan = plan_new(self->scope, query, rewritten, self->models, self->router->ranker);
        rejudge(self, false);
    }
    g_auto(LlmVerdict) verdict = {0};
    if (!cascade_choose(self->router->llm, &search, self->plan, bare, &self->judgement, self->answer->hits,
                        &verdict, error))
        return false;
    self->answer->question = g_steal_pointer(&verdict.question);
    if (verdict.missing && verdict.count)
        note_add(self->note, "No tool fits this part: %s", verdict.missing);
    return true;
}

static void judge(Finding *self) {
    Answer *answer = self->answer;
    const LlmSettings *llm = &self->scope->catalog->config->llm;
    rejudge(self, false);
    answer->judge = self->plan->judge;
    bool by_name = self->plan->searches->len == 1 && plan_search(self->plan, 0)->exact;
    answer->contested = !by_name && (self->judgement.contested || answer->judge != JUDGE_LOCAL);
    if (llm->configured && !by_name && (answer->contested || llm->judge_always)) {
        g_autoptr(GError) error = NULL;
        if (ask_llm(self, &error)) {
            answer->judge = JUDGE_LLM;
            return;
        }
        log_warn("the LLM judge failed, so the local one answers: %s", error->message);
        answer->degraded = true;
        rejudge(self, answer->judge != JUDGE_LOCAL);
    }
    for (guint i = 0; i < self->plan->searches->len; i++)
        for (size_t c = 0; c < self->judgement.decisions[i].count; c++)
            add_hit(answer->hits, self->judgement.decisions[i].chosen[c], i);
}

/* Each search's best, then each one's second best, and so on. */
static void list_ranking(Answer *answer, const Plan *plan) {
    bool more = true;
    for (guint rank = 0; more; rank++) {
        more = false;
        for (guint i = 0; i < plan->searches->len && answer->ranking->len < RANKING_LENGTH; i++) {
            const Search *search = plan_search(plan, i);
            more |= rank < search->candidates->len;
            if (rank < search->candidates->len && candidate_is_usable(search_candidate(search, rank)))
                add_hit(answer->ranking, search_candidate(search, rank), i);
        }
    }
}

static void conclude(Finding *self) {
    Answer *answer = self->answer;
    const Plan *plan = self->plan;
    if (self->judgement.doubt && !answer->question)
        answer->question = question_write(plan, self->judgement.doubt);
    answer->outcome = answer->hits->len ? OUTCOME_FOUND : answer->question ? OUTCOME_CLARIFY : OUTCOME_NONE;
    /* The LLM's choices do not map onto the searches, so where it found something it names the misses. */
    bool name_misses = !answer->question && (answer->judge != JUDGE_LLM || !answer->hits->len);
    alternatives_gather(answer, self->scope, self->query, plan, &self->judgement);
    notes_write(self->note, self->scope, self->query, plan, &self->judgement, name_misses);
    answer->degraded |= plan->degraded;
    answer->searched = g_new0(char *, plan->searches->len + 1);
    for (guint i = 0; i < plan->searches->len; i++)
        answer->searched[i] = g_strdup(plan_search(plan, i)->phrase->text);
    list_ranking(answer, plan);
}

static void search(Router *self, const Scope *scope, const Query *query, Answer *answer, GString *note) {
    const ModelSet *models = models_wait_for_load(self->models, deadline_in(LOAD_WAIT_SECONDS));
    Finding finding = {self, scope, query, models, .answer = answer, .note = note};
    gint64 began = g_get_monotonic_time();
    finding.plan = plan_new(scope, query, query->steps, finding.models, self->ranker);
    answer->retrieval_micros = finding.plan->retrieval_micros;
    judge(&finding);
    answer->judge_micros = g_get_monotonic_time() - began - answer->retrieval_micros;
    conclude(&finding);
    if (query->explain)
        answer->explanation = explain_plan(finding.plan, answer);
    judgement_clear(&finding.judgement);
    plan_free(finding.plan);
}

/* A listing answers the question, so a search made beside it keeps only the tools that it found. */
static void list(const Overview *overview, const Scope *scope, const Query *query, Answer *answer,
                 GString *note) {
    g_clear_pointer(&answer->question, g_free);
    g_array_set_size(answer->alternatives, 0);
    overview_write(overview, scope, query, g_string_truncate(note, 0));
    answer->outcome = OUTCOME_FOUND;
    if (!answer->searched)
        answer->searched = g_new0(char *, 1);
}

static void alternative_clear(void *alternative) {
    g_free(((Alternative *)alternative)->why);
}

Answer *router_find(Router *self, const Scope *scope, const Query *query) {
    Answer *answer = g_new(Answer, 1);
    *answer = (Answer){.hits = g_array_new(FALSE, FALSE, sizeof(Hit)),
                       .alternatives = g_array_new(FALSE, FALSE, sizeof(Alternative)),
                       .ranking = g_array_new(FALSE, FALSE, sizeof(Hit))};
    g_array_set_clear_func(answer->alternatives, alternative_clear);
    g_autoptr(GString) note = g_string_new(NULL);
    g_autoptr(Overview) overview = overview_asked(scope, query);
    if (!overview || overview->ambiguous)
        search(self, scope, query, answer, note);
    if (overview)
        list(overview, scope, query, answer, note);
    answer->indexing = scope->any_pending;
    render_answer(answer,
                  &(Rendering){scope, query, self->briefings,
                               overview && overview->named && overview->page == 1 ? overview->servers : NULL,
                               note});
    answer->note = note->len ? g_strdup(note->str) : NULL;
    return answer;
}

void answer_free(Answer *self) {
    g_array_unref(self->hits);
    g_array_unref(self->ranking);
    g_array_unref(self->alternatives);
    g_free(self->shown);
    g_free(self->question);
    g_free(self->note);
    g_strfreev(self->searched);
    g_free(self->explanation);
    g_free(self);
}

const char *judge_kind_name(JudgeKind kind) {
    static const char *const names[] = {
        [JUDGE_LOCAL] = "local", [JUDGE_LLM] = "llm", [JUDGE_DENSE] = "dense", [JUDGE_SPARSE] = "sparse"};
    return names[kind];
}
