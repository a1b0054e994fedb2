#include "eval/tally.h"

#include "base/json/writer.h"

#include <math.h>

const size_t eval_recall_depths[EVAL_RECALLS] = {1, 3, 5, EVAL_RANKED};

void eval_result_clear(EvalResult *self) {
    g_strfreev(self->tools);
    g_strfreev(self->ranking);
}

bool eval_tally_add(EvalTally *self, const EvalCase *labels, const EvalResult *result) {
    bool passed = eval_passes(labels, result->tools, result->clarify);
    eval_counts_add(&self->counts, labels->kind, passed);
    if (labels->needs->len == 0)
        return passed;
    self->ranked++;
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
