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
                   .searches = g_ptr_array_new_with_free_func((GDestroyNotify)search_free)};
    self->degraded = !choose_phrases(self, scope, steps, models);
    self->judge = self->degraded ? JUDGE_SPARSE : self->request->codes.count ? JUDGE_LOCAL : JUDGE_DENSE;
    for (guint i = 0; i < MAX(self->phrases->len, 1); i++) {
        const Phrase *phrase = self->phrases->len ? self->phrases->pdata[i] : self->request;
        g_ptr_array_add(self->searches, search_new(scope, query, phrase, self->request));
    }
    self->retrieval_micros = g_get_monotonic_time() - began;
    for (guint i = 0; i < self->searches->len; i++) {
        Search *search = plan_search(self, i);
        search->one_of_several = self->searches->len > 1;
        features_measure(search, scope, models);
        ranker_sort(ranker, search);
        if (query->adviser.advise)
            query->adviser.advise(search, query->adviser.data);
        self->degraded |= search->sparse_only;
    }
    return self;
}

void plan_free(Plan *self) {
    g_ptr_array_unref(self->searches);
    g_ptr_array_unref(self->phrases);
    phrase_free(self->request);
    g_free(self);
}

Search *plan_search(const Plan *self, size_t index) {
    return self->searches->pdata[index];
}

bool plan_has_steps(const Plan *self) {
    return plan_search(self, 0)->phrase->is_step;
}
