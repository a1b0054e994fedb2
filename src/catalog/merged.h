/* merged.h: what a search reads of every server, laid out together. To ask each of thousands of listings
 * costs several cache misses every time.
 *
 * It holds only the servers that are everyone's. Each caller sees few of those of channels and users, and
 * would have to pass over the rest. The calls below answer for any server of a scope, held or not.
 *
 * Ownership: a MergedIndex belongs to its Catalog.
 * Threads:   any. The first to read it builds it, since most snapshots are never searched. */
#pragma once
#include "catalog/index.h"
#include "catalog/scope.h"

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

/* One for each server of the scope, and empty for one with no listing. The array is for g_free(). */
Scan *merged_scans(const Scope *scope);

/* Sets `maybe` for each server of the scope that may have `word`, which is in lower case, in its aliases or
 * its product's name. The others surely do not, nor do they spell it (see text_spells). */
void merged_mark_named(const Scope *scope, const char *word, bool *maybe);
