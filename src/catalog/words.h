/* words.h: text as words, and words as the terms that the sparse index matches.
 *
 * Ownership: every result is the caller's to free.
 * Threads:   any. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* The hash of a word's stem. Two stems in a billion collide, which costs one stray match. */
typedef guint32 Term;

/* Lower-case words, split at punctuation and at changes of case, so that `getHTTPStatus` and
 * `get_http_status` agree. An ideograph is a word of its own. */
GStrv words_split(const char *text);

/* Whether a lower-case word is English grammar, with no topic of its own. */
bool word_is_stop(const char *word);

/* The distinct terms of a text, stop words left out: an array of Term. Words come in order of first use. A
 * script that puts no spaces between words gives a term for each two neighbouring characters. */
GArray *terms_of(const char *text);
bool term_is_ascii(Term term);
bool term_is_lone_character(Term term); /* of such a script, and so half as telling as a pair */

/* Appends a term for each two neighbouring words written as one, so that "Cosmos DB" and "cosmosdb" meet. In
 * `prose`, only where both have a capital. */
void terms_add_joined(GArray *terms, const char *text, bool prose);

/* The text's words with nothing between them. */
char *words_joined(const char *text);

/* One term for a whole name, by which "Get an issue" and `getIssue` agree. It is no word's term. */
Term term_of_spelling(const char *text);

/* Whether some words of one line of `text` spell `word`, which is in lower case, however they are parted or
 * capitalised. A long word may differ in its ending: "postgres" stands for "postgresql", but "git" does not
 * for "github". */
bool text_spells(const char *text, const char *word);
