/* counts.h: the counting that suites of searches and of routes have in common. */
#pragma once
#include <glib.h>
#include <stdbool.h>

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
