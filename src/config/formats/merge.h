/* merge.h: combines two edits of one text, line by line.
 *
 * Threads: any. */
#pragma once
#include <glib.h>

/* The lines of `base` that both edits kept, and those that either added, unless `first` only rewrote what
 * `second` removed. Nothing counts as a conflict, so the caller must check what the result means. */
GString *merge_lines(const char *base, const char *first, const char *second);
