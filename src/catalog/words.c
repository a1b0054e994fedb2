#include "catalog/words.h"

#include "base/text.h"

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

/* The length of the ASCII word that starts here. */
static size_t word_length(const char *at) {
    size_t length = g_ascii_isalnum(*at);
    while (length && g_ascii_isalnum(at[length]) &&
           !(g_ascii_isupper(at[length]) && starts_word(at + length, (gunichar)at[length - 1])))
        length++;
    return length;
}

/* Moves `text` past the word that it starts with, and gives that in lower case. */
static char *take_word(const char **text) {
    const char *at = *text;
    size_t length = word_length(at);
    if (!(at[length] & 0x80)) { /* nearly every word, and several times as fast */
        *text += length;
        return g_ascii_strdown(at, (gssize)length);
    }
    GString *word = g_string_new(NULL);
    for (gunichar previous = 0, c;; at = g_utf8_next_char(at), previous = c) {
        c = g_utf8_get_char(at);
        if (previous && (!(g_unichar_isalnum(c) || g_unichar_ismark(c)) || starts_word(at, previous)))
            break;
        g_string_append_unichar(word, g_unichar_tolower(c));
    }
    *text = at;
    return g_string_free(word, FALSE);
}

GStrv words_split(const char *text) {
    GPtrArray *words = g_ptr_array_sized_new(16);
    while (*text) {
        if (*text & 0x80 ? g_unichar_isalnum(g_utf8_get_char(text)) : g_ascii_isalnum(*text))
            g_ptr_array_add(words, take_word(&text));
        else
            text = g_utf8_next_char(text);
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

/* A term's lowest bits say what kind it is. */
enum { NOT_ASCII = 1, LONE_CHARACTER = 2, KIND_BITS = 3 };

/* FNV-1a, then mixed, since the merged index expects terms to be spread evenly. */
static Term term_of_bytes(const guchar *text, size_t length) {
    guint32 hash = 2166136261U;
    guint32 bits = 0;
    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ text[i]) * 16777619U;
        bits |= text[i];
    }
    return (((hash ^ (hash >> 15)) * 2654435761U) & ~(guint32)KIND_BITS) | (bits >> 7 ? NOT_ASCII : 0);
}

bool term_is_ascii(Term term) {
    return !(term & NOT_ASCII);
}

bool term_is_lone_character(Term term) {
    return term & LONE_CHARACTER;
}

typedef struct sb_stemmer Stemmer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stemmer, sb_stemmer_delete)

static Term term_of_word(Stemmer *stemmer, const char *word) {
    const sb_symbol *stem = sb_stemmer_stem(stemmer, (const sb_symbol *)word, (int)strlen(word));
    return term_of_bytes(stem, (size_t)sb_stemmer_length(stemmer));
}

/* Korean has spaces, but its endings are joined to the word. */
static bool is_unspaced(gunichar c) {
    enum { FIRST_THAI = 0x0E00, LONG_VOWEL_MARK = 0x30FC };
    if (c < FIRST_THAI)
        return false;
    GUnicodeScript script = g_unichar_get_script(c);
    return script == G_UNICODE_SCRIPT_HAN || script == G_UNICODE_SCRIPT_HIRAGANA ||
           script == G_UNICODE_SCRIPT_KATAKANA || script == G_UNICODE_SCRIPT_HANGUL || c == LONG_VOWEL_MARK ||
           g_unichar_break_type(c) == G_UNICODE_BREAK_COMPLEX_CONTEXT;
}

static bool is_hiragana(gunichar c) {
    return g_unichar_get_script(c) == G_UNICODE_SCRIPT_HIRAGANA;
}

static void add_term(GArray *terms, GHashTable *seen, Term term) {
    if (g_hash_table_add(seen, GUINT_TO_POINTER(term)))
        g_array_append_val(terms, term);
}

/* Hiragana mostly writes grammar, so it is treated as stop words are, and parts what stands around it. */
static void add_unspaced_terms(GArray *terms, GHashTable *seen, const char *text) {
    bool in_run = false;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        const char *next = g_utf8_next_char(at);
        if (!is_unspaced(g_utf8_get_char(at)) || is_hiragana(g_utf8_get_char(at))) {
            in_run = false;
            continue;
        }
        if (is_unspaced(g_utf8_get_char(next)) && !is_hiragana(g_utf8_get_char(next)))
            add_term(terms, seen, term_of_bytes((const guchar *)at, (size_t)(g_utf8_next_char(next) - at)));
        else if (!in_run)
            add_term(terms, seen, term_of_bytes((const guchar *)at, (size_t)(next - at)) | LONE_CHARACTER);
        in_run = true;
    }
}

GArray *terms_of(const char *text) {
    g_auto(GStrv) words = words_split(text);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(Stemmer) stemmer = sb_stemmer_new("english", NULL);
    GArray *terms = g_array_new(FALSE, FALSE, sizeof(Term));
    for (char **word = words; *word; word++)
        if (!word_is_stop(*word) && !is_unspaced(g_utf8_get_char(*word)))
            add_term(terms, seen, term_of_word(stemmer, *word));
    if (!g_str_is_ascii(text))
        add_unspaced_terms(terms, seen, text);
    return terms;
}

void terms_add_joined(GArray *terms, const char *text, bool prose) {
    g_autoptr(Stemmer) stemmer = sb_stemmer_new("english", NULL);
    for (const char *at = text; *at; at += MAX(word_length(at), 1)) {
        const char *next = at + word_length(at);
        next += *next && strchr(" _-", *next);
        if (!word_length(at) || !word_length(next) ||
            (prose && !(g_ascii_isupper(*at) && g_ascii_isupper(*next))))
            continue;
        g_autofree char *both = g_strndup(at, (size_t)(next - at) + word_length(next));
        g_autofree char *joined = words_joined(both);
        Term term = term_of_word(stemmer, joined);
        g_array_append_val(terms, term);
    }
}

char *words_joined(const char *text) {
    g_auto(GStrv) words = words_split(text);
    return g_strjoinv("", words);
}

Term term_of_spelling(const char *text) {
    g_auto(GStrv) words = words_split(text);
    g_autoptr(GString) spelling = g_string_new("=");
    for (char **word = words; *word; word++)
        if (!g_strv_contains(NAMES("a", "an", "the"), *word))
            g_string_append(spelling, *word);
    return term_of_bytes((const guchar *)spelling->str, spelling->len);
}

static bool is_word_edge(const char *text, const char *at) {
    return at == text || !g_ascii_isalpha(at[0]) || !g_ascii_isalpha(at[-1]) ||
           (g_ascii_isupper(at[0]) && g_ascii_islower(at[-1]));
}

static bool spells_from(const char *text, const char *at, const char *word) {
    enum { SHORTEST_STEM = 5, LONGEST_ENDING = 3 };
    size_t same = 0;
    bool parted = false;
    for (; word[same] && *at; at++) {
        if (g_ascii_tolower(*at) == word[same])
            same++;
        else if (strchr(" _-.", *at) && g_ascii_tolower(at[1]) == word[same])
            parted = true;
        else
            break;
    }
    if (is_word_edge(text, at))
        return !word[same] || (same >= SHORTEST_STEM && strlen(word + same) <= LONGEST_ENDING);
    return !word[same] && !parted &&
           (same > SHORTEST_STEM || (same == SHORTEST_STEM && word_length(at) <= LONGEST_ENDING));
}

bool text_spells(const char *text, const char *word) {
    const char initials[] = {*word, g_ascii_toupper(*word), '\0'};
    for (const char *at = text; (at = strpbrk(at, initials)); at++)
        if (is_word_edge(text, at) && spells_from(text, at, word))
            return true;
    return false;
}
