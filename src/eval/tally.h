/* tally.h: one way of searching, scored over a suite. */
#pragma once
#include "eval/cases.h"

#include <glib.h>
#include <stdbool.h>

/* The counting that suites of searches and of routes have in common. */
typedef struct {
    size_t cases, passed;
} EvalCount;

/* Starts as {0}. */
typedef struct {
    EvalCount all;
    GTree *kinds; /* kind, borrowed from the cases, to EvalCount */
} EvalCounts;

void eval_counts_add(EvalCounts *self, char *kind, bool passed);
void eval_counts_clear(EvalCounts *self);

/* The value that `percent` (below 100) of the others are below. It sorts them; there must be at least one. */
double eval_percentile(double *values, size_t count, size_t percent);

enum { EVAL_RECALLS = 4, EVAL_RANKED = 10 };
extern const size_t eval_recall_depths[EVAL_RECALLS];

/* What a search gave. The lists hold tool ids. Declare it `g_auto(EvalResult) r = {0}`. */
typedef struct {
    GStrv tools, ranking;
    bool clarify;
    GStrv alternatives; /* may be NULL */
} EvalResult;

void eval_result_clear(EvalResult *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EvalResult, eval_result_clear)

typedef struct {
    EvalCounts counts;
    /* Sums over the cases that need a tool. */
    size_t ranked, needed, returned, enough, refused;
    double recall[EVAL_RECALLS], ndcg;
} EvalTally;

/* Returns whether the case passed. Declare the tally `g_auto(EvalTally) t = {0}`. */
bool eval_tally_add(EvalTally *self, const EvalCase *labels, const EvalResult *result);
void eval_tally_clear(EvalTally *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EvalTally, eval_tally_clear)

/* Writes its figures as members of the open JSON object. One that no case measures is null. */
void eval_tally_write(const EvalTally *self, GString *out);
