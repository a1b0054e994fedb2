#include "catalog/policy.h"

#include "base/spelling.h"
#include "config/expose.h"

typedef struct {
    const ServerSpec *spec;
    ToolSettings *settings; /* one for each tool */
    const char **names;     /* of the tools, and NULL */
    GPtrArray *unmatched;
} Judge;

static bool stated_or(Stated stated, bool fallback) {
    return stated == UNSTATED ? fallback : stated == STATED_YES;
}

/* In MCP Apps a tool's `visibility` says who may call it: the "model", its server's "app", or by default
 * both. */
static bool is_kept_from(Span meta, const char *caller) {
    Span visibility = span_get(span_get(meta, "ui"), "visibility");
    for (SpanIter it = span_iter(visibility); span_next(&it);)
        if (span_is_string(it.value, caller))
            return false;
    return span_is_given(visibility) && !span_is_string(visibility, caller);
}

/* A host would honour a tool's `_meta`, but sees only our meta-tools. So we do, and no setting undoes it. Nor
 * does `governance` undo a restriction of the entry's. */
static Policy policy_for(const ServerSpec *spec, const Tool *tool, ToolSettings settings) {
    Span meta = span_get(tool->definition, "_meta");
    bool hidden = restrictions_hide(&spec->restrictions, tool->name) || settings.hidden == STATED_YES;
    return (Policy){
        .traits = {stated_or(settings.read_only, tool->traits.read_only),
                   stated_or(settings.destructive, tool->traits.destructive),
                   stated_or(settings.pii, tool->traits.pii)},
        .hidden = hidden || is_kept_from(meta, "model"),
        .for_apps = !hidden && !is_kept_from(meta, "app"),
        .ask = restrictions_ask(&spec->restrictions, tool->name) || settings.ask == STATED_YES ||
               span_is_true(span_get(meta, "anthropic/requiresUserInteraction")),
    };
}

/* "set_user" is no slip for "get_user". */
int policy_misspelt_tool(const char *pattern, const char *const *names) {
    int nearest = pattern_is_glob(pattern) ? -1 : spelling_nearest(pattern, names, NULL);
    return nearest >= 0 && g_ascii_tolower(*pattern) == g_ascii_tolower(*names[nearest]) ? nearest : -1;
}

/* A rule that matches nothing still takes from the tool that it was meant for. It never grants by a guess. */
static void note_unmatched(Judge *j, const char *source, const char *written, const char *pattern,
                           const GovernanceRule *effect) {
    int meant = policy_misspelt_tool(pattern, j->names);
    ToolSettings tightened = {0};
    governance_rule_apply(effect, &tightened, true);
    bool tightens =
        tightened.read_only || tightened.destructive || tightened.pii || tightened.hidden || tightened.ask;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "\"%s\" in %s matches no tool of \"%s\"", written, source, j->spec->id);
    if (meant >= 0) {
        governance_rule_apply(effect, &j->settings[meant], true);
        g_string_append_printf(text, tightens ? "; it is taken to restrict \"%s\"" : "; did you mean \"%s\"?",
                               j->names[meant]);
    }
    if (!g_ptr_array_find_with_equal_func(j->unmatched, text->str, g_str_equal, NULL))
        g_ptr_array_add(j->unmatched, g_strdup(text->str));
}

static void check_filter(Judge *j, const ToolFilter *filter) {
    GovernanceRule effect = {.settings = {.hidden = filter->kind == FILTER_HIDE ? STATED_YES : UNSTATED,
                                          .ask = filter->kind == FILTER_ASK ? STATED_YES : UNSTATED}};
    for (size_t i = 0; !filter->general && filter->patterns[i]; i++) {
        const char **name = j->names;
        while (*name && !filter_pattern_matches(filter, i, *name))
            name++;
        if (!*name)
            note_unmatched(j, filter->source, filter->patterns[i], filter->bare[i], &effect);
    }
}

static void check_rule(Judge *j, const GovernanceRule *rule) {
    for (size_t i = 0; rule->servers[i]; i++) {
        if (!g_str_equal(rule->servers[i], j->spec->id))
            continue;
        const char **name = j->names;
        while (*name && !governance_rule_matches(rule, j->spec->id, *name))
            name++;
        if (!*name)
            note_unmatched(j, "\"governance\"", rule->key, rule->tools[i], rule);
    }
}

static void check_exposed(Judge *j, char *glob) {
    char *alone[] = {glob, NULL};
    const char *dot = strchr(glob, '.');
    /* One for several servers need match nothing of this one. */
    if (!dot || strcspn(glob, "*?[") < (size_t)(dot - glob) || !expose_matches(alone, j->spec->id, NULL))
        return;
    for (const char **name = j->names; *name; name++)
        if (expose_matches(alone, j->spec->id, *name))
            return;
    note_unmatched(j, "\"expose\"", glob, dot + 1, &(GovernanceRule){0});
}

Policy *policies_for(const ServerSpec *spec, const Listing *listing, const Config *config, GStrv *unmatched) {
    size_t count = listing ? listing->count : 0;
    g_autofree ToolSettings *settings = g_new(ToolSettings, count + 1);
    g_autofree const char **names = g_new0(const char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        names[i] = listing->tools[i].name;
        settings[i] = config_tool_settings(config, spec->id, names[i]);
    }
    Judge judge = {spec, settings, names, g_ptr_array_new()};
    for (guint i = 0; count && i < spec->restrictions.filters->len; i++)
        check_filter(&judge, spec->restrictions.filters->pdata[i]);
    for (guint i = 0; count && i < config->governance.rules->len; i++)
        check_rule(&judge, config->governance.rules->pdata[i]);
    for (char **glob = config->settings.expose; count && glob && *glob; glob++)
        check_exposed(&judge, *glob);
    *unmatched = list_finish(judge.unmatched);

    Policy *policies = g_new(Policy, count + 1);
    for (size_t i = 0; i < count; i++)
        policies[i] = policy_for(spec, &listing->tools[i], settings[i]);
    return policies;
}

static void add_serverless(GPtrArray *sentences, const char *section, const GPtrArray *rules,
                           const char **ids) {
    for (guint i = 0; i < rules->len; i++) {
        const GovernanceRule *rule = rules->pdata[i];
        const char **id = ids;
        while (*id && !governance_rule_matches(rule, *id, NULL))
            id++;
        int nearest = *id ? -1 : spelling_nearest(rule->servers[0], ids, NULL);
        if (!*id)
            g_ptr_array_add(sentences,
                            g_strdup_printf("\"%s\" in \"%s\" matches no server%s%s%s", rule->key, section,
                                            nearest < 0 ? "" : "; did you mean \"",
                                            nearest < 0 ? "" : ids[nearest], nearest < 0 ? "" : "\"?"));
    }
}

GStrv policy_rules_without_server(const Config *config, const GPtrArray *specs) {
    g_autofree const char **ids = g_new0(const char *, specs->len + 1);
    for (guint i = 0; i < specs->len; i++)
        ids[i] = ((const ServerSpec *)specs->pdata[i])->id;
    GPtrArray *sentences = g_ptr_array_new();
    add_serverless(sentences, "governance", config->governance.rules, ids);
    for (guint i = 0; i < config->access.rules->len; i++)
        add_serverless(sentences, "access", ((const AccessRule *)config->access.rules->pdata[i])->tools, ids);
    for (char **glob = config->settings.expose; glob && *glob; glob++) {
        const char **id = ids;
        while (*id && !expose_matches((char *[]){*glob, NULL}, *id, NULL))
            id++;
        if (!*id)
            g_ptr_array_add(sentences, g_strdup_printf("\"%s\" in \"expose\" matches no server", *glob));
    }
    return list_finish(sentences);
}
