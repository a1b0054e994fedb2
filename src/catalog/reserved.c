#include "catalog/reserved.h"

#include "catalog/policy.h"

typedef struct {
    const ServerSpec *spec;
    const char **names; /* of the tools, and NULL */
    GPtrArray *unmatched;
} Reader;

static void reserved_clear(void *data) {
    g_array_unref(((Reserved *)data)->tools);
}

/* A slip in a name must not leave open the tool that it was meant for. */
static void note_unmatched(const Reader *r, const GovernanceRule *pattern, const char *tool,
                           Reserved *reserved) {
    int meant = policy_misspelt_tool(tool, r->names);
    if (meant >= 0)
        g_array_append_vals(reserved->tools, &(guint){meant}, 1);
    g_ptr_array_add(r->unmatched,
                    g_strdup_printf("\"%s\" in \"access\" matches no tool of \"%s\"%s%s%s", pattern->key,
                                    r->spec->id, meant < 0 ? "" : "; it is taken to mean \"",
                                    meant < 0 ? "" : r->names[meant], meant < 0 ? "" : "\""));
}

static void apply_pattern(const Reader *r, const GovernanceRule *pattern, Reserved *reserved) {
    for (size_t p = 0; pattern->servers[p]; p++) {
        if (!pattern_matches(pattern->servers[p], r->spec->id, false))
            continue;
        reserved->whole |= g_str_equal(pattern->tools[p], "*");
        if (reserved->whole)
            return;
        guint before = reserved->tools->len;
        for (guint i = 0; r->names[i]; i++)
            if (pattern_matches(pattern->tools[p], r->names[i], false))
                g_array_append_val(reserved->tools, i);
        if (*r->names && reserved->tools->len == before && g_str_equal(pattern->servers[p], r->spec->id))
            note_unmatched(r, pattern, pattern->tools[p], reserved);
    }
}

GArray *reserved_for(const ServerSpec *spec, const Listing *listing, const Config *config, GStrv *unmatched) {
    const GPtrArray *rules = config->access.rules;
    if (!rules->len)
        return NULL;
    size_t count = listing ? listing->count : 0;
    g_autofree const char **names = g_new0(const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        names[i] = listing->tools[i].name;
    Reader reader = {spec, names, g_ptr_array_new()};
    for (char **text = *unmatched; *text; text++)
        g_ptr_array_add(reader.unmatched, *text);

    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Reserved));
    g_array_set_clear_func(all, reserved_clear);
    for (guint i = 0; i < rules->len; i++) {
        Reserved reserved = {rules->pdata[i], false, g_array_new(FALSE, FALSE, sizeof(guint))};
        for (guint p = 0; p < reserved.rule->tools->len; p++)
            apply_pattern(&reader, reserved.rule->tools->pdata[p], &reserved);
        if (reserved.whole || reserved.tools->len)
            g_array_append_val(all, reserved);
        else
            reserved_clear(&reserved);
    }
    g_free(*unmatched);
    *unmatched = list_finish(reader.unmatched);
    return all->len ? g_steal_pointer(&all) : NULL;
}
