/* words.h: text as words, and words as the terms that the sparse index matches.
 *
 * Ownership: every result is the caller's to free.
 * Threads:   any. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* The hash of a word's stem. Two stems in four billion collide, which costs one stray match. */
typedef guint32 Term;

/* Lower-case words, split at punctuation and at changes of case, so that `getHTTPStatus` and
 * `get_http_status` agree. An ideograph is a word of its own. */
GStrv words_split(const char *text);

/* Whether a lower-case word is English grammar, with no topic of its own. */
bool word_is_stop(const char *word);

/* The distinct terms of a text, in order of first use, stop words left out: an array of Term. */
GArray *terms_of(const char *text);
