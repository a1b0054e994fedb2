#include "frontdoor/directive.h"

#include "base/text.h"

#include <string.h>

#define PREFIX "agent:"
#define MAX_QUOTED_CHARS 64

/* NULL if the word is prose. That includes "agent:coding?", since no preset can have such a name. */
static const char *name_in(const char *word) {
    return g_str_has_prefix(word, PREFIX) && text_is_http_token(word + strlen(PREFIX)) ? word + strlen(PREFIX)
                                                                                       : NULL;
}

static char *find_name(const char *request) {
    g_autofree char *words = text_flatten(request, G_MAXSIZE);
    char *first_gap = strchr(words, ' ');
    const char *last = first_gap ? strrchr(words, ' ') + 1 : words;
    if (first_gap)
        *first_gap = '\0';
    const char *name = name_in(words);
    return g_strdup(name ? name : name_in(last));
}

static bool refuse_unknown(const Presets *table, const char *name, GError **error) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < table->count; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", table->rows[i].name);
    return fail(error, SB_ERROR_INVALID, "there is no preset '%.*s'; the presets are %s", MAX_QUOTED_CHARS,
                name, names->str);
}

bool directive_read(const Presets *table, const char *user, const char *request, const Preset **preset,
                    GError **error) {
    g_autofree char *name = find_name(request);
    *preset = name ? presets_find(table, name) : NULL;
    if (name && !*preset)
        return refuse_unknown(table, name, error);
    if (name && !presets_allow(table, user, *preset))
        return fail(error, SB_ERROR_FORBIDDEN, "the preset '%s' is not allowed for this user", name);
    return true;
}
