#include "config/team/access.h"

static void rule_free(void *data) {
    AccessRule *self = data;
    g_ptr_array_unref(self->tools);
    g_strfreev(self->groups);
    g_strfreev(self->users);
    g_free(self);
}

static GStrv read_names(Document *document, Span object, const char *key) {
    GStrv names = document_list(document, object, key);
    for (char **name = names; name && *name; name++)
        if (text_is_blank(*name) || g_str_equal(*name, "*"))
            document_fail(document, span_get(object, key), "each of \"%s\" must be a whole name", key);
    return names;
}

static AccessRule *read_rule(Document *document, Span object, const GPtrArray *servers) {
    document_only(document, object, NAMES("tools", "groups", "users"));
    AccessRule *rule = g_new(AccessRule, 1);
    *rule = (AccessRule){g_ptr_array_new_with_free_func((GDestroyNotify)governance_rule_free),
                         read_names(document, object, "groups"), read_names(document, object, "users")};
    g_auto(GStrv) patterns = document_list(document, object, "tools");
    for (char **text = patterns; text && *text; text++) {
        GovernanceRule *pattern = governance_rule_new(g_str_equal(*text, "*") ? "*.*" : *text, servers);
        g_ptr_array_add(rule->tools, pattern);
        /* A bare name could be a server's or a tool's, and a wrong guess would leave something open. */
        if (!*pattern->tools || g_str_has_prefix(*text, ".") || g_str_has_suffix(*text, "."))
            document_fail(document, span_get(object, "tools"),
                          "\"%s\" must be written server.tool, such as prod-db.* or *.delete_*", *text);
    }
    if (!rule->tools->len || (!rule->groups && !rule->users))
        document_fail(
            document, object,
            "each rule of \"access\" must be an object with \"tools\", and \"groups\" or \"users\"");
    return rule;
}

/* Other top-level keys are the host's, and to take the rules for one would leave every tool open. */
static void refuse_misnamed(Document *document, Span root) {
    for (SpanIter it = span_iter(root); span_next(&it);) {
        SpanIter first = span_iter(it.value);
        if (!span_is_string(it.key, "access") && !first.in_object && span_next(&first) &&
            span_get(first.value, "tools").data &&
            (span_get(first.value, "groups").data || span_get(first.value, "users").data))
            document_fail(document, it.key, "unknown section %.*s; did you mean \"access\"?",
                          SPAN_ARG(it.key));
    }
}

void access_rules_read(AccessRules *self, Document *document, const GPtrArray *servers) {
    Span root = document_root(document);
    refuse_misnamed(document, root);
    self->rules = g_ptr_array_new_with_free_func(rule_free);
    for (SpanIter it = span_iter(document_typed(document, root, "access", SPAN_ARRAY)); span_next(&it);)
        g_ptr_array_add(self->rules, read_rule(document, it.value, servers));

    self->groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
    for (SpanIter it = span_iter(document_map(document, root, "users")); span_next(&it);) {
        GStrv names = read_names(document, it.value, "groups");
        if (names)
            g_hash_table_insert(self->groups, span_string(it.key), names);
    }
}

void access_rules_clear(AccessRules *self) {
    g_clear_pointer(&self->rules, g_ptr_array_unref);
    g_clear_pointer(&self->groups, g_hash_table_unref);
}
