#include "config/entry_reader.h"

#include "config/folders.h"

void entry_problem(EntryReader *r, const char *problem) {
    if (!r->spec->problem)
        r->spec->problem = g_strdup(problem);
}

char *entry_expand(EntryReader *r, char *text, UnsetVariable unset) {
    Variables variables = r->variables;
    variables.unset = unset;
    g_autoptr(GError) error = NULL;
    char *expanded = text ? variables_expand(&variables, text, &error) : NULL;
    if (error)
        entry_problem(r, error->message);
    if (!expanded)
        return text;
    g_free(text);
    return expanded;
}

const char *entry_key(Span object, const char *const *keys, SpanType type) {
    for (const char *const *key = keys; *key; key++)
        if (span_type(span_get(object, *key)) == type)
            return *key;
    return keys[0];
}

char *entry_text(EntryReader *r, Span object, const char *const *keys) {
    return entry_expand(r, document_string(r->document, object, entry_key(object, keys, SPAN_STRING)),
                        UNSET_FAILS);
}

char *entry_path(EntryReader *r, const char *key) {
    g_autofree char *path = entry_text(r, r->transport, NAMES(key));
    return path ? folders_resolve(path, r->variables.workspace) : NULL;
}
