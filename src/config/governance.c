#include "config/governance.h"

#include "config/restrictions.h"
#include "config/spec.h"

#include <string.h>

#define MAX_KEY_BYTES 1000

Stated document_stated(Document *document, Span object, const char *key) {
    Span value = document_typed(document, object, key, SPAN_BOOL);
    return !value.data ? UNSTATED : span_is_true(value) ? STATED_YES : STATED_NO;
}

void governance_rule_free(GovernanceRule *self) {
    g_free(self->key);
    g_strfreev(self->servers);
    g_strfreev(self->tools);
    g_free(self);
}

/* The id for a name, or the same glob over ids for a glob over names. */
static char *id_pattern(const char *name) {
    GString *pattern = g_string_new(NULL);
    for (const char *p = name; *p;) {
        g_autofree char *plain = g_strndup(p, strcspn(p, "*?["));
        g_autofree char *id = spec_id_for(plain);
        p += strlen(plain);
        size_t special = *p == '[' ? strcspn(p, "]") + (strchr(p, ']') != NULL) : *p != '\0';
        g_string_append_len(g_string_append(pattern, id), p, (gssize)special);
        p += special;
    }
    return g_string_free(pattern, FALSE);
}

/* A name in the file is sure of its server, whose id may have a suffix. */
static char *server_named(const char *name, const GPtrArray *servers) {
    for (guint i = 0; i < servers->len; i++) {
        const ServerSpec *spec = servers->pdata[i];
        if (g_str_equal(spec->name, name))
            return g_strdup(spec->id);
    }
    return id_pattern(name);
}

GovernanceRule *governance_rule_new(const char *key, const GPtrArray *servers) {
    GovernanceRule *rule = g_new0(GovernanceRule, 1);
    rule->key = g_strdup(key);
    GPtrArray *ids = g_ptr_array_new(), *tools = g_ptr_array_new();
    for (const char *dot = rule->key; (dot = strchr(dot, '.')) && dot - rule->key < MAX_KEY_BYTES; dot++) {
        g_autofree char *name = g_strndup(rule->key, dot - rule->key);
        g_ptr_array_add(ids, server_named(name, servers));
        g_ptr_array_add(tools, g_strdup(dot + 1));
    }
    rule->servers = list_finish(ids);
    rule->tools = list_finish(tools);
    return rule;
}

static bool grants(const ToolSettings *s) {
    return s->read_only == STATED_YES || s->destructive == STATED_NO || s->pii == STATED_NO ||
           s->hidden == STATED_NO || s->ask == STATED_NO;
}

/* A whole name is the most specific; a glob, by how much it spells out. */
static int specificity(const char *pattern) {
    int spelt = 0;
    for (const char *p = pattern; *p; p++)
        spelt += *p != '*';
    return pattern_is_glob(pattern) ? spelt : G_MAXINT;
}

/* The tool's part decides before the server's, so that "*.delete_*" wins over "files.*". Of two that are as
 * specific, the one that grants nothing wins, whichever was written last. */
static int by_precedence(const void *first, const void *second) {
    const GovernanceRule *a = *(GovernanceRule *const *)first, *b = *(GovernanceRule *const *)second;
    guint last_a = g_strv_length(a->tools) - 1, last_b = g_strv_length(b->tools) - 1;
    int by_tool = specificity(a->tools[last_a]) - specificity(b->tools[last_b]);
    int by_server = specificity(a->servers[last_a]) - specificity(b->servers[last_b]);
    return by_tool ? by_tool : by_server ? by_server : grants(&b->settings) - grants(&a->settings);
}

void governance_read(Governance *self, Document *document, const GPtrArray *servers) {
    const char *const *gates = NAMES("flag", "allow", "ask", "deny");
    Span section = document_section(document, document_root(document), "governance",
                                    NAMES("destructive", "pii", "tools"));
    self->destructive = document_choice(document, section, "destructive", gates, GATE_FLAG);
    self->pii = document_choice(document, section, "pii", gates, GATE_FLAG);
    self->rules = g_ptr_array_new_with_free_func((GDestroyNotify)governance_rule_free);
    for (SpanIter it = span_iter(document_map(document, section, "tools")); span_next(&it);) {
        document_only(document, it.value, NAMES("read_only", "destructive", "pii", "hidden", "ask"));
        g_autofree char *key = span_string(it.key);
        GovernanceRule *rule = governance_rule_new(key, servers);
        rule->settings = (ToolSettings){
            document_stated(document, it.value, "read_only"),
            document_stated(document, it.value, "destructive"), document_stated(document, it.value, "pii"),
            document_stated(document, it.value, "hidden"), document_stated(document, it.value, "ask")};
        if (rule->settings.read_only == STATED_YES && rule->settings.destructive == STATED_YES)
            document_fail(document, it.key, "a tool cannot be both read-only and destructive");
        if (span_type(it.value) == SPAN_OBJECT && *rule->tools) {
            g_ptr_array_add(self->rules, rule);
            continue;
        }
        document_fail(document, it.key,
                      "each of \"tools\" must be an object named server.tool, such as files.delete_*");
        governance_rule_free(rule);
    }
    g_ptr_array_sort(self->rules, by_precedence);
}

void governance_clear(Governance *self) {
    g_clear_pointer(&self->rules, g_ptr_array_unref);
}

bool governance_rule_matches(const GovernanceRule *self, const char *server, const char *tool) {
    for (size_t i = 0; self->servers[i]; i++)
        if (pattern_matches(self->servers[i], server, false) &&
            (!tool || pattern_matches(self->tools[i], tool, false)))
            return true;
    return false;
}

static void state(Stated *setting, Stated stated, Stated strict, bool tighten_only) {
    if (stated != UNSTATED && (stated == strict || !tighten_only))
        *setting = stated;
}

void governance_rule_apply(const GovernanceRule *self, ToolSettings *settings, bool tighten_only) {
    const ToolSettings *top = &self->settings;
    /* Each of the two rules out the other, also one stated for the whole server. */
    state(&settings->read_only, top->destructive == STATED_YES ? STATED_NO : top->read_only, STATED_NO,
          tighten_only);
    state(&settings->destructive, top->read_only == STATED_YES ? STATED_NO : top->destructive, STATED_YES,
          tighten_only);
    state(&settings->pii, top->pii, STATED_YES, tighten_only);
    state(&settings->hidden, top->hidden, STATED_YES, tighten_only);
    state(&settings->ask, top->ask, STATED_YES, tighten_only);
}

ToolSettings governance_tool_settings(const Governance *self, const char *server, const char *tool) {
    ToolSettings settings = {0};
    for (guint i = 0; i < self->rules->len; i++)
        if (governance_rule_matches(self->rules->pdata[i], server, tool))
            governance_rule_apply(self->rules->pdata[i], &settings, false);
    return settings;
}
