#include "eval/counts.h"

#include <stdlib.h>
#include <string.h>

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
