/* bm25_baseline.h: the baseline: a plain keyword router, BM25 over each tool's id and description. It offers
 * the best match for each step, or for the request. It shares nothing with our own sparse index, so that
 * tuning ours cannot move it.
 *
 * Ownership: borrows the Scope.
 * Threads:   one at a time. */
#pragma once
#include "catalog/scope.h"
#include "eval/tally.h"

typedef struct Bm25Baseline Bm25Baseline;

Bm25Baseline *bm25_baseline_new(const Scope *scope);
void bm25_baseline_free(Bm25Baseline *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bm25Baseline, bm25_baseline_free)

/* `steps` may be NULL or empty. */
EvalResult bm25_baseline_search(Bm25Baseline *self, char *request, char *const *steps);
