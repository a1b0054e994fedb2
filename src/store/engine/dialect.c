/* dialect.c: the few words in which the two engines' SQL differs. */
#include "store/engine/engine.h"

#include <string.h>

static const struct {
    const char *word;
    const char *as[2]; /* by Dialect */
} type_words[] = {
    {"ROW_ID", {"INTEGER PRIMARY KEY AUTOINCREMENT", "BIGSERIAL PRIMARY KEY"}},
    {"INTEGER", {"INTEGER", "BIGINT"}},
    {"REAL", {"REAL", "DOUBLE PRECISION"}},
    {"BLOB", {"BLOB", "BYTEA"}},
};

static size_t token_length(const char *at) {
    if (*at == '\'' || *at == '"') {
        const char *close = strchr(at + 1, *at);
        return close ? (size_t)(close - at) + 1 : strlen(at);
    }
    if (at[0] == '-' && at[1] == '-')
        return strcspn(at, "\n");
    size_t length = 0;
    while (g_ascii_isalnum(at[length]) || at[length] == '_')
        length++;
    return MAX(length, 1);
}

static const char *replacement(Dialect dialect, const char *token, size_t length) {
    if (*token == '?')
        return dialect == DIALECT_POSTGRES ? "$" : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(type_words); i++)
        if (strlen(type_words[i].word) == length && !memcmp(type_words[i].word, token, length))
            return type_words[i].as[dialect];
    return NULL;
}

char *dialect_translate(Dialect dialect, const char *text) {
    GString *out = g_string_new(NULL);
    while (*text) {
        size_t length = token_length(text);
        const char *other = replacement(dialect, text, length);
        g_string_append_len(out, other ? other : text, other ? -1 : (gssize)length);
        text += length;
    }
    return g_string_free(out, FALSE);
}
