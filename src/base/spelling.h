/* spelling.h: how far a name is from the one that was meant. Case and separators are what is most often got
 * wrong, so they do not count. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define SPELLING_MAX_BYTES 200 /* the rest of a longer name is not compared */

typedef struct {
    char text[SPELLING_MAX_BYTES];
    size_t size;
} Spelling;

Spelling spelling_of(const char *name);
/* Levenshtein's, or anything above `limit` if it is that far. */
size_t spelling_distance(const Spelling *a, const Spelling *b, size_t limit);
/* The index of the nearest of the NULL-terminated `names`, if `name` could be a slip for it; else -1. A
 * longer name may have more wrong with it. Sets `exact` (may be NULL) if only case and separators differ. */
int spelling_nearest(const char *name, const char *const *names, bool *exact);
