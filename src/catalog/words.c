#include "catalog/words.h"

#include <libstemmer.h>
#include <stdlib.h>
#include <string.h>

static bool is_ideograph(gunichar c) {
    return c >= 0x2E80 && g_unichar_break_type(c) == G_UNICODE_BREAK_IDEOGRAPHIC;
}

/* "HTTPServer" is two words, but "URLs" is one. */
static bool starts_word(const char *at, gunichar previous) {
    gunichar c = g_utf8_get_char(at);
    if (is_ideograph(c) || is_ideograph(previous))
        return true;
    if (!g_ascii_isupper(*at) || previous > 127)
        return false;
    return !g_ascii_isupper(previous) || (g_ascii_islower(at[1]) && g_ascii_islower(at[2]));
}

GStrv words_split(const char *text) {
    GPtrArray *words = g_ptr_array_new();
    g_autoptr(GString) word = g_string_new(NULL);
    gunichar previous = 0;
    for (const char *at = text;; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        bool letter = g_unichar_isalnum(c) || (word->len && g_unichar_ismark(c));
        if (word->len && (!letter || starts_word(at, previous))) {
            g_ptr_array_add(words, g_strdup(word->str));
            g_string_truncate(word, 0);
        }
        if (!c)
            break;
        if (letter)
            g_string_append_unichar(word, g_unichar_tolower(c));
        previous = c;
    }
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(words, FALSE);
}

static int by_text(const void *word, const void *entry) {
    return strcmp(word, *(const char *const *)entry);
}

bool word_is_stop(const char *word) {
    static const char *const sorted[] = {
        "a",    "about", "also",   "am",   "an",    "and",   "any",    "are",   "as",    "at",    "be",
        "been", "but",   "by",     "can",  "could", "did",   "do",     "does",  "for",   "from",  "had",
        "has",  "have",  "he",     "her",  "his",   "how",   "i",      "if",    "in",    "into",  "is",
        "it",   "its",   "just",   "ll",   "m",     "me",    "my",     "no",    "not",   "of",    "on",
        "or",   "our",   "please", "re",   "s",     "she",   "should", "so",    "some",  "t",     "than",
        "that", "the",   "their",  "them", "then",  "there", "these",  "they",  "this",  "those", "to",
        "us",   "ve",    "was",    "we",   "were",  "what",  "when",   "where", "which", "who",   "will",
        "with", "would", "you",    "your",
    };
    return bsearch(word, sorted, G_N_ELEMENTS(sorted), sizeof *sorted, by_text) != NULL;
}

/* FNV-1a, then mixed, since the sparse index expects terms to be spread evenly. */
static Term hash_stem(const sb_symbol *stem, int length) {
    guint32 hash = 2166136261U;
    for (int i = 0; i < length; i++)
        hash = (hash ^ stem[i]) * 16777619U;
    return (hash ^ (hash >> 15)) * 2654435761U;
}

GArray *terms_of(const char *text) {
    g_auto(GStrv) words = words_split(text);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GArray *terms = g_array_new(FALSE, FALSE, sizeof(Term));
    struct sb_stemmer *stemmer = sb_stemmer_new("english", NULL);
    g_assert(stemmer);
    for (char **word = words; *word; word++) {
        if (word_is_stop(*word))
            continue;
        const sb_symbol *stem = sb_stemmer_stem(stemmer, (const sb_symbol *)*word, (int)strlen(*word));
        Term term = hash_stem(stem, sb_stemmer_length(stemmer));
        if (g_hash_table_add(seen, GUINT_TO_POINTER(term)))
            g_array_append_val(terms, term);
    }
    sb_stemmer_delete(stemmer);
    return terms;
}
