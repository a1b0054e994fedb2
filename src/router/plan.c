#include "router/plan.h"

#include "base/log.h"
#include "base/text.h"
#include "router/features.h"

static bool read_phrases(const ModelSet *models, Phrase *request, const GPtrArray *others) {
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    if (request)
        g_ptr_array_add(all, request);
    g_ptr_array_extend(all, (GPtrArray *)others, NULL, NULL);
    g_autoptr(GError) error = NULL;
    if (phrases_read(models, (Phrase *const *)all->pdata, all->len, &error))
        return true;
    log_warn("searching by keywords alone: %s", error->message);
    return false;
}

static void add_phrases(Plan *self, char *const *texts, bool are_steps) {
    for (; texts && *texts; texts++)
        if (!text_is_blank(*texts))
            g_ptr_array_add(self->phrases, phrase_new(*texts, are_steps));
}

/* False if the encoder could not read them. */
static bool choose_phrases(Plan *self, const Scope *scope, char *const *steps, const ModelSet *models) {
    bool by_name = is_tool_name(scope, self->request->text);
    if (!by_name)
        add_phrases(self, steps, true);
    if (!models || !read_phrases(models, self->request, self->phrases))
        return false;
    if (by_name || self->phrases->len)
        return true;
    g_auto(GStrv) parts = phrase_split(self->request);
    add_phrases(self, parts, false);
    if (self->phrases->len && !read_phrases(models, NULL, self->phrases))
        g_ptr_array_set_size(self->phrases, 0);
    return true;
}

/* What every search of one plan needs. */
typedef struct {
    Plan *plan;
    const Scope *scope;
    const Query *query;
    const ModelSet *models;
    const Ranker *ranker;
    gint64 ranking_micros;
} Planning;

static Search *ranked_search(Planning *self, const Phrase *phrase, bool one_of_several) {
    Search *search =
        search_new(self->scope, self->query, phrase, self->plan->request, self->plan->request_namings);
    gint64 began = g_get_monotonic_time();
    search->one_of_several = one_of_several;
    features_measure(search, self->scope, self->models);
    ranker_sort(self->ranker, search);
    self->ranking_micros += g_get_monotonic_time() - began;
    return search;
}

static const Candidate *served_by(const Search *search) {
    const Candidate *best = search->candidates->len ? search_candidate(search, 0) : NULL;
    return best && best->odds > 0 ? best : NULL;
}

/* A step may hold two actions. But one tool may do both ("find and replace"), so the parts take the step's
 * place only if it spells no tool's name, and each has a tool of its own. False if they do not. */
static bool search_parts(Planning *self, const Search *whole) {
    g_auto(GStrv) texts = whole->phrase->is_step && whole->phrase->width ? phrase_split(whole->phrase) : NULL;
    if (!texts || (served_by(whole) && served_by(whole)->named))
        return false;
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)phrase_free);
    for (char **text = texts; *text; text++)
        g_ptr_array_add(parts, phrase_new(*text, true));
    if (!read_phrases(self->models, NULL, parts))
        return false;
    g_autoptr(GPtrArray) searches = g_ptr_array_new_with_free_func((GDestroyNotify)search_free);
    const Tool *previous = NULL;
    for (guint i = 0; i < parts->len; i++) {
        g_ptr_array_add(searches, ranked_search(self, parts->pdata[i], true));
        const Candidate *best = served_by(searches->pdata[i]);
        if (!best || best->tool == previous)
            return false;
        previous = best->tool;
    }
    g_ptr_array_extend_and_steal(self->plan->phrases, g_steal_pointer(&parts));
    g_ptr_array_extend_and_steal(self->plan->searches, g_steal_pointer(&searches));
    return true;
}

Plan *plan_new(const Scope *scope, const Query *query, char *const *steps, const ModelSet *models,
               const Ranker *ranker) {
    gint64 began = g_get_monotonic_time();
    g_autofree char *joined =
        steps && text_is_blank(query->request) ? g_strjoinv(". ", (char **)steps) : NULL;
    Plan *self = g_new(Plan, 1);
    *self = (Plan){.request = phrase_new(joined           ? joined
                                         : query->request ? query->request
                                                          : "",
                                         false),
                   .phrases = g_ptr_array_new_with_free_func((GDestroyNotify)phrase_free),
                   .searches = g_ptr_array_new_with_free_func((GDestroyNotify)search_free),
                   .thresholds = ranker_thresholds(ranker)};
    self->degraded = !choose_phrases(self, scope, steps, models);
    self->judge = self->degraded ? JUDGE_SPARSE : self->request->codes.count ? JUDGE_LOCAL : JUDGE_DENSE;
    self->request_namings = naming_measure(self->request, scope);
    Planning planning = {self, scope, query, models, ranker, 0};
    guint count = self->phrases->len; /* parts of steps are added behind these */
    for (guint i = 0; i < MAX(count, 1); i++) {
        g_autoptr(Search) search =
            ranked_search(&planning, count ? self->phrases->pdata[i] : self->request, count > 1);
        if (!search_parts(&planning, search))
            g_ptr_array_add(self->searches, g_steal_pointer(&search));
    }
    self->retrieval_micros = g_get_monotonic_time() - began - planning.ranking_micros;
    for (guint i = 0; i < self->searches->len; i++) {
        if (query->adviser.advise)
            query->adviser.advise(plan_search(self, i), query->adviser.data);
        self->degraded |= plan_search(self, i)->sparse_only;
    }
    return self;
}

void plan_free(Plan *self) {
    g_ptr_array_unref(self->searches);
    g_ptr_array_unref(self->phrases);
    phrase_free(self->request);
    g_free(self->request_namings);
    g_free(self);
}

Search *plan_search(const Plan *self, size_t index) {
    return self->searches->pdata[index];
}

bool plan_has_steps(const Plan *self) {
    return plan_search(self, 0)->phrase->is_step;
}
