/* merged.h: the postings of many servers in one table. To ask each of thousands of listings for each term of
 * a search costs a cache miss every time.
 *
 * It holds only the servers that are everyone's. Those of channels and users change often, and each caller
 * sees few of them.
 *
 * Ownership: a MergedIndex belongs to its Catalog.
 * Threads:   any. The first to read it builds it, since most snapshots are never searched. */
#pragma once
#include "catalog/scope.h"
#include "catalog/words.h"

MergedIndex *merged_new(void);
void merged_free(MergedIndex *self);

/* One tool's use of a term. */
typedef struct {
    guint32 server; /* its place in the scope */
    guint32 tool;   /* its place in the listing */
    float weight;   /* see Posting */
} Use;

/* An array of Use, in the scope's order. Tools that are hidden are among them. */
GArray *merged_uses(const Scope *scope, Term term);
