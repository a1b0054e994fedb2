#include "eval/tally.h"

#include "base/json/writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const size_t eval_recall_depths[EVAL_RECALLS] = {1, 3, 5, EVAL_RANKED};

void eval_result_clear(EvalResult *self) {
    g_strfreev(self->tools);
    g_strfreev(self->ranking);
    g_strfreev(self->alternatives);
}

bool eval_tally_add(EvalTally *self, const EvalCase *labels, const EvalResult *result) {
    bool passed = eval_passes(labels, result->tools, result->clarify);
    eval_counts_add(&self->counts, labels->kind, passed);
    if (labels->needs->len == 0)
        return passed;
    self->ranked++;
    self->enough += eval_is_enough(labels, result->tools, result->alternatives);
    self->refused += !*result->tools;
    self->needed += labels->needs->len;
    self->returned += g_strv_length(result->tools);
    for (size_t i = 0; i < EVAL_RECALLS; i++)
        self->recall[i] += eval_recall(labels, result->ranking, eval_recall_depths[i]);
    self->ndcg += eval_ndcg(labels, result->ranking, 5);
    return passed;
}

void eval_tally_clear(EvalTally *self) {
    eval_counts_clear(&self->counts);
}

static void write_mean(GString *out, const char *key, double sum, size_t count) {
    write_double(out, key, count ? sum / (double)count : NAN);
}

static gboolean write_kind(gpointer kind, gpointer value, gpointer out) {
    const EvalCount *count = value;
    write_mean(out, kind, (double)count->passed, count->cases);
    return FALSE;
}

void eval_tally_write(const EvalTally *self, GString *out) {
    write_mean(out, "enough", (double)self->enough, self->ranked);
    write_mean(out, "refused", (double)self->refused, self->ranked);
    write_mean(out, "strict", (double)self->counts.all.passed, self->counts.all.cases);
    write_object(out, "by_kind");
    g_tree_foreach(self->counts.kinds, write_kind, out);
    write_object_end(out);
    write_mean(out, "padding", (double)self->returned, self->needed);
    for (size_t i = 0; i < EVAL_RECALLS; i++) {
        g_autofree char *key = g_strdup_printf("recall@%zu", eval_recall_depths[i]);
        write_mean(out, key, self->recall[i], self->ranked);
    }
    write_mean(out, "ndcg@5", self->ndcg, self->ranked);
}

static int compare_kinds(const void *a, const void *b, G_GNUC_UNUSED void *data) {
    return strcmp(a, b);
}

void eval_counts_add(EvalCounts *self, char *kind, bool passed) {
    if (!self->kinds)
        self->kinds = g_tree_new_full(compare_kinds, NULL, NULL, g_free);
    EvalCount *of_kind = g_tree_lookup(self->kinds, kind);
    if (!of_kind) {
        of_kind = g_new0(EvalCount, 1);
        g_tree_insert(self->kinds, kind, of_kind);
    }
    of_kind->cases++;
    of_kind->passed += passed;
    self->all.cases++;
    self->all.passed += passed;
}

void eval_counts_clear(EvalCounts *self) {
    g_clear_pointer(&self->kinds, g_tree_unref);
}

static int compare_values(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

double eval_percentile(double *values, size_t count, size_t percent) {
    qsort(values, count, sizeof *values, compare_values);
    return values[count * percent / 100];
}
