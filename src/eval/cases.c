#include "eval/cases.h"

#include "base/bounds.h"
#include "base/json/fields.h"
#include "base/text.h"
#include "eval/suite_files.h"

#include <math.h>

static void case_free(EvalCase *self) {
    g_free(self->id);
    g_free(self->kind);
    g_free(self->request);
    g_strfreev(self->steps);
    g_ptr_array_unref(self->needs);
    g_strfreev(self->forbidden);
    g_strfreev(self->order);
    g_free(self);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EvalCase, case_free)

/* An absent list reads as an empty one. */
static bool read_list(Span value, const char *name, GStrv *list, GError **error) {
    bool valid = field_items(value, name, list, error);
    *list = *list ? *list : g_new0(char *, 1);
    return valid;
}

static bool read_needs(EvalCase *self, Span row, GError **error) {
    g_auto(GStrv) required = NULL;
    if (!read_list(span_get(row, "required"), "required", &required, error))
        return false;
    for (char **id = required; *id; id++)
        g_ptr_array_add(self->needs, g_strdupv((char *[]){*id, NULL}));
    Span groups = span_get(row, "allow_any_of");
    if (groups.data && span_type(groups) != SPAN_ARRAY)
        return fail(error, SB_ERROR_INVALID, "`allow_any_of` must be a list of lists");
    for (SpanIter it = span_iter(groups); span_next(&it);) {
        g_auto(GStrv) group = NULL;
        if (!read_list(it.value, "allow_any_of[]", &group, error))
            return false;
        g_ptr_array_add(self->needs, g_steal_pointer(&group));
    }
    return true;
}

static bool check_query(const EvalCase *self, GError **error) {
    if (text_is_blank(self->request))
        return fail(error, SB_ERROR_INVALID, "a case is an object with a \"request\"");
    g_autofree char *steps = self->steps ? g_strjoinv("", self->steps) : g_strdup("");
    if (MAX(g_utf8_strlen(self->request, -1), g_utf8_strlen(steps, -1)) > MAX_REQUEST_CHARS ||
        (self->steps && g_strv_length(self->steps) > MAX_STEPS))
        return fail(error, SB_ERROR_LIMIT, "a search is limited to %d characters and %d steps",
                    MAX_REQUEST_CHARS, MAX_STEPS);
    return true;
}

static void *read_case(Span row, size_t line, G_GNUC_UNUSED const void *context, GError **error) {
    g_autoptr(EvalCase) self = g_new0(EvalCase, 1);
    self->needs = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    suite_name_case(row, line, &self->id, &self->kind);
    self->request = span_string(span_get(row, "request"));
    self->should_clarify = span_is_true(span_get(row, "should_clarify"));
    bool valid = field_list(row, "steps", &self->steps, error) && check_query(self, error) &&
                 read_needs(self, row, error) &&
                 read_list(span_get(row, "forbidden"), "forbidden", &self->forbidden, error) &&
                 read_list(span_get(row, "order"), "order", &self->order, error);
    if (valid && !self->should_clarify && !self->needs->len && !*self->forbidden && !*self->order)
        valid = fail(error, SB_ERROR_INVALID, "the case has no label, so any answer would pass");
    return valid ? g_steal_pointer(&self) : NULL;
}

GPtrArray *eval_cases_read(const char *path, GError **error) {
    return suite_read_cases(path, read_case, NULL, (GDestroyNotify)case_free, error);
}

static size_t count_among(char *const *wanted, char *const *tools) {
    size_t count = 0;
    for (; *wanted; wanted++)
        count += list_has(tools, *wanted);
    return count;
}

static bool is_subsequence(char *const *order, char *const *tools) {
    for (; *order && *tools; tools++)
        order += g_str_equal(*order, *tools);
    return !*order;
}

bool eval_passes(const EvalCase *self, char *const *tools, bool clarify) {
    if (self->should_clarify)
        return clarify && !*tools;
    if (list_has(self->forbidden, "*"))
        return !*tools;
    for (guint i = 0; i < self->needs->len; i++)
        if (count_among(self->needs->pdata[i], tools) != 1)
            return false;
    return count_among(self->forbidden, tools) == 0 && is_subsequence(self->order, tools);
}

/* The first place, from 0, that meets the need; `k` if none of the first `k` does. */
static size_t place_of(char *const *need, char *const *ranking, size_t k) {
    for (size_t place = 0; place < k && ranking[place]; place++)
        if (list_has(need, ranking[place]))
            return place;
    return k;
}

bool eval_is_enough(const EvalCase *self, char *const *tools, char *const *alternatives) {
    for (guint i = 0; i < self->needs->len; i++) {
        char *const *id = self->needs->pdata[i];
        while (*id && !list_has(tools, *id) && !list_has(alternatives, *id))
            id++;
        if (!*id)
            return false;
    }
    return true;
}

double eval_recall(const EvalCase *self, char *const *ranking, size_t k) {
    double met = 0;
    for (guint i = 0; i < self->needs->len; i++)
        met += place_of(self->needs->pdata[i], ranking, k) < k;
    return met / self->needs->len;
}

double eval_ndcg(const EvalCase *self, char *const *ranking, size_t k) {
    double gain = 0, best = 0;
    for (size_t place = 0; place < k; place++) {
        bool meets = false;
        for (guint i = 0; i < self->needs->len; i++)
            meets |= place_of(self->needs->pdata[i], ranking, k) == place;
        double discount = 1 / log2((double)place + 2);
        gain += meets ? discount : 0;
        best += place < self->needs->len ? discount : 0;
    }
    return gain / best;
}
