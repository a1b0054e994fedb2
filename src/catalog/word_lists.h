/* word_lists.h: questions about a NULL-terminated list of words, such as words_split() gives. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* `word` may be NULL, so that the word before the first or after the last needs no check of its own. */
static inline bool is_one_of(const char *word, const char *const *list) {
    return word && g_strv_contains(list, word);
}

static inline bool has_one_of(char *const *words, const char *const *list) {
    while (*words && !is_one_of(*words, list))
        words++;
    return *words != NULL;
}
