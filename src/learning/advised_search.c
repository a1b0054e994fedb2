#include "learning/advised_search.h"

#include "base/text.h"
#include "router/candidates.h"

enum { MAX_EXCLUDED = 16, MAX_ID_CHARS = 256 };
#define CLOSE_SECOND 0.6F /* so near that the judge offers it too, but not so near as to call a tie */
#define DISTANT_SECOND 5.0F

typedef struct {
    const Reranker *reranker;
    Models *models;
    Adviser callers;      /* the query's own, which has its turn too */
    GHashTable *opinions; /* by Search, between the router's two calls for it */
    GHashTable *seen;     /* a searched text to its LearningEvent */
} AdvisedSearch;

static size_t suggest(const Search *search, const char *ids[MAX_SUGGESTED], void *data) {
    const AdvisedSearch *self = data;
    size_t count = self->callers.suggest ? self->callers.suggest(search, ids, self->callers.data) : 0;
    if (!self->reranker || !search->phrase->vector.width)
        return count;
    Advice *advice = advice_new(self->reranker, search->phrase->vector);
    g_hash_table_insert(self->opinions, (void *)search, advice);
    return count + advice_favourites(advice, ids + count, MAX_SUGGESTED - count);
}

/* Where a tool is asked for by name, or the best one is withheld or out of reach, the answer is not a matter
 * of ranking: advice must not bury the note that says so, and the host's next move teaches nothing. */
static bool is_open_question(const Search *search) {
    if (search->exact || search->sparse_only || !search->phrase->vector.width || !search->candidates->len)
        return false;
    const Candidate *best = search_candidate(search, 0);
    return candidate_is_usable(best) && !best->named;
}

static int by_fit(const void *a, const void *b) {
    float first = ((const Option *)a)->fit;
    float second = ((const Option *)b)->fit;
    return (first < second) - (first > second);
}

static Option option_of(const Candidate *candidate) {
    return (Option){candidate->tool->id, candidate->fit, candidate->odds};
}

static void bring_second_close(const Search *search) {
    if (search->candidates->len < 2)
        return;
    Candidate *second = search_candidate(search, 1);
    float gap = search_candidate(search, 0)->fit - second->fit;
    if (gap <= CLOSE_SECOND || gap > DISTANT_SECOND)
        return;
    second->advice += gap - CLOSE_SECOND;
    second->fit += gap - CLOSE_SECOND;
}

/* Gives the router's own scores, in its own order. The candidates end up in the advised one. */
static GArray *apply(const Advice *advice, Search *search) {
    GArray *own = g_array_new(FALSE, FALSE, sizeof(Option));
    float best_odds = search_candidate(search, 0)->odds;
    for (guint i = 0; i < search->candidates->len; i++) {
        Candidate *candidate = search_candidate(search, i);
        Option option = option_of(candidate);
        if (candidate_is_usable(candidate))
            g_array_append_val(own, option);
        Option revised = advice ? advice_revise(advice, option, best_odds) : option;
        candidate->advice = revised.fit - option.fit;
        candidate->fit = revised.fit;
        candidate->odds = revised.odds;
    }
    search_sort(search);
    if (advice && advice_expects_several(advice))
        bring_second_close(search);
    return own;
}

static void keep_option(QuerySample *sample, const GArray *own, const char *tool_id) {
    for (guint i = 0; i < own->len && sample->option_count < MAX_OPTIONS; i++) {
        Option option = g_array_index(own, Option, i);
        if (option.tool_id != tool_id || query_sample_rank(sample, tool_id) < MAX_OPTIONS)
            continue;
        option.tool_id = g_strdup(tool_id);
        sample->options[sample->option_count++] = option;
    }
}

/* The best by either order, so that a tool which advice raised in vain is learned from too. */
static void keep_options(QuerySample *sample, const GArray *own, const Search *search) {
    for (guint i = 0; i < own->len; i++) {
        keep_option(sample, own, g_array_index(own, Option, i).tool_id);
        keep_option(sample, own, search_candidate(search, i)->tool->id);
    }
    qsort(sample->options, sample->option_count, sizeof(Option), by_fit);
}

static void revise(const AdvisedSearch *self, Search *search) {
    g_autoptr(GArray) own = apply(g_hash_table_lookup(self->opinions, search), search);
    const Phrase *phrase = search->phrase;
    LearningEvent *event = g_new0(LearningEvent, 1);
    event->sample = (QuerySample){.text = text_cut(phrase->text, MAX_KEPT_CHARS), .is_step = phrase->is_step};
    query_sample_set_vector(&event->sample, network_fingerprint(models_get(self->models)->retrieval),
                            phrase->vector);
    keep_options(&event->sample, own, search);
    g_hash_table_insert(self->seen, g_strdup(phrase->text), event);
}

static void advise(Search *search, void *data) {
    const AdvisedSearch *self = data;
    if (is_open_question(search))
        revise(self, search);
    if (self->callers.advise)
        self->callers.advise(search, self->callers.data);
}

/* A tool is listed once though it may answer several texts, and an LLM's choices do not map onto them. */
static GStrv offered_for(const Answer *answer, int step, const QuerySample *sample) {
    GPtrArray *ids = g_ptr_array_new();
    for (guint i = 0; i < answer->hits->len; i++) {
        const Hit *hit = &g_array_index(answer->hits, Hit, i);
        if (hit->step == step || query_sample_rank(sample, hit->tool->id) == 0)
            g_ptr_array_add(ids, g_strdup(hit->tool->id));
    }
    return list_finish(ids);
}

static GStrv alternatives_for(const Answer *answer, int step, bool prerequisites) {
    GPtrArray *ids = g_ptr_array_new();
    for (guint i = 0; i < answer->alternatives->len; i++) {
        const Alternative *other = &g_array_index(answer->alternatives, Alternative, i);
        if (other->hit.step == step && (other->role == ROLE_BEFORE) == prerequisites)
            g_ptr_array_add(ids, g_strdup(other->hit.tool->id));
    }
    return list_finish(ids);
}

static const char *usually_before(const Tool *tool, const void *habits) {
    return habits_before(habits, tool->id);
}

static GStrv excluded_by(const Query *query) {
    GPtrArray *ids = g_ptr_array_new();
    for (char *const *id = query->exclude; id && *id && ids->len < MAX_EXCLUDED; id++)
        g_ptr_array_add(ids, text_cut(*id, MAX_ID_CHARS));
    return list_finish(ids);
}

Answer *advised_search(Router *router, const Scope *scope, const Query *query, const Reranker *reranker,
                       Models *models, GPtrArray *events) {
    g_autoptr(GHashTable) opinions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)advice_free);
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)learning_event_free);
    bool proven = reranker && sign_test_passes(reranker_sign_test(reranker));
    AdvisedSearch self = {proven ? reranker : NULL, models, query->adviser, opinions, seen};
    Query advised = *query;
    advised.adviser = (Adviser){suggest, advise, &self};
    if (reranker) /* a habit only adds an alternative, so it needs no proof */
        advised.precedents = (Precedents){usually_before, reranker_habits(reranker)};
    Answer *answer = router_find(router, scope, &advised);

    /* While a backend is being indexed, the tool that the host wants may be missing from the candidates. */
    for (int step = 0; !answer->indexing && answer->searched[step]; step++) {
        g_autofree void *text = NULL;
        LearningEvent *event = NULL;
        if (!g_hash_table_steal_extended(seen, answer->searched[step], &text, (void **)&event))
            continue;
        event->tools = offered_for(answer, step, &event->sample);
        event->alternatives = alternatives_for(answer, step, false);
        event->prerequisites = alternatives_for(answer, step, true);
        event->excluded = excluded_by(query);
        event->kind = query->widen || event->excluded[0] ? LEARNING_RETRY : LEARNING_SEARCH;
        event->clarified = answer->outcome == OUTCOME_CLARIFY && !query->widen;
        g_ptr_array_add(events, event);
    }
    return answer;
}
