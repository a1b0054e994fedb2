/* bm25_baseline.h: the baseline: a plain keyword router, BM25 over each tool's id and description. It offers
 * the best match for each step, or for the request. It shares nothing with our own sparse index, so that
 * tuning ours cannot move it.
 *
 * Ownership: borrows the Scope.
 * Threads:   one at a time. */
#pragma once
#include "catalog/scope.h"
#include "eval/tally.h"

typedef struct Keywords Keywords;

Keywords *keywords_new(const Scope *scope);
void keywords_free(Keywords *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keywords, keywords_free)

/* `steps` may be NULL or empty. */
EvalResult keywords_search(Keywords *self, char *request, char *const *steps);
