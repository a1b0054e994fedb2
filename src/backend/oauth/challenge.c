#include "backend/oauth/challenge.h"

#include "base/text.h"

#include <string.h>

#define MAX_SCOPES 1000

static char *read_value(const char **cursor) {
    const char *p = *cursor + strspn(*cursor, " \t");
    if (*p != '"') {
        *cursor = p + strcspn(p, ", \t");
        return g_strndup(p, *cursor - p);
    }
    GString *value = g_string_new(NULL);
    for (p++; *p && *p != '"'; p++) {
        p += *p == '\\' && p[1];
        g_string_append_c(value, *p);
    }
    *cursor = p + (*p == '"');
    return g_string_free(value, FALSE);
}

char *challenge_get(const char *header, const char *name) {
    bool in_bearer = false;
    for (const char *p = header; p && *(p += strspn(p, ", \t"));) {
        g_autofree char *word = g_ascii_strdown(p, (gssize)strcspn(p, "=, \t"));
        p += strlen(word);
        p += strspn(p, " \t");
        if (*p != '=') { /* a word on its own names the next challenge's scheme */
            in_bearer = g_str_equal(word, "bearer");
            continue;
        }
        p++;
        g_autofree char *value = read_value(&p);
        if (in_bearer && g_str_equal(word, name))
            return g_steal_pointer(&value);
    }
    return NULL;
}

char *scopes_join(const char *first, const char *second) {
    g_autofree char *both = g_strjoin(" ", first ? first : "", second, NULL);
    g_auto(GStrv) scopes = g_strsplit(both, " ", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) joined = g_string_new(NULL);
    for (size_t i = 0; scopes[i] && g_hash_table_size(seen) < MAX_SCOPES; i++)
        if (*scopes[i] && g_hash_table_add(seen, scopes[i]))
            g_string_append_printf(joined, "%s%s", joined->len ? " " : "", scopes[i]);
    return joined->len ? g_strdup(joined->str) : NULL;
}

bool scopes_cover(const char *held, const char *wanted) {
    g_autofree char *alone = scopes_join(held, NULL);
    g_autofree char *together = scopes_join(held, wanted);
    return g_strcmp0(alone, together) == 0;
}
