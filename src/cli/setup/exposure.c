#include "cli/setup/exposure.h"

#include "config/expose.h"

typedef struct {
    Exposure *exposure;
    const PlannedEntry *entry;
} Finder;

static bool add_once(GPtrArray *texts, char *text) {
    bool is_new = !g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL);
    if (is_new)
        g_ptr_array_add(texts, text);
    else
        g_free(text);
    return is_new;
}

/* Hosts change characters in a tool's name, so a rule may not spell it as the server does. */
static GStrv tools_named(const PlannedServer *server, const char *pattern) {
    GPtrArray *tools = g_ptr_array_new();
    if (!server->listed.tools)
        g_ptr_array_add(tools, g_strdup(pattern));
    for (SpanIter it = span_iter(span_of(server->listed.tools)); span_next(&it);) {
        g_autofree char *tool = span_string(span_get(it.value, "name"));
        if (tool && pattern_matches(pattern, tool, !pattern_is_glob(pattern)) &&
            !restrictions_hide(&server->spec->restrictions, tool))
            g_ptr_array_add(tools, g_steal_pointer(&tool));
    }
    return list_finish(tools);
}

/* Gives the name, or the glob of names, that the host will see; NULL if there is no such tool. */
static char *expose(Finder *f, const char *pattern) {
    PlannedServer *server = f->entry->server;
    g_auto(GStrv) tools = tools_named(server, pattern);
    if (!*tools)
        return NULL;
    bool is_glob = pattern_is_glob(pattern);
    if (add_once(f->exposure->globs, g_strconcat(server->spec->id, ".", is_glob ? pattern : *tools, NULL)))
        g_ptr_array_add(f->exposure->servers, server);
    return is_glob ? g_strconcat(server->spec->id, "__", pattern, NULL)
                   : expose_name(server->spec->id, *tools);
}

static void approve(Finder *f, const char *pattern) {
    const ServerSpec *spec = f->entry->server->spec;
    g_free(expose(f, pattern));
    g_auto(GStrv) tools = tools_named(f->entry->server, pattern);
    for (char **tool = tools; *tool; tool++) {
        Span mode =
            span_get(span_get(span_get(f->entry->host->read->entry, "tools"), *tool), "approval_mode");
        if (!mode.data || span_is_string(mode, "approve"))
            add_once(f->exposure->approved, expose_name(spec->id, *tool));
    }
}

static const char *own_name(const Finder *f) {
    return f->entry->file->own ? f->entry->file->own->name : OWN_NAME;
}

static void find_in_rules(Finder *f) {
    g_autoptr(GPtrArray) permissions =
        host_rules_permissions(f->entry->file->source->rules, f->entry->spec->name);
    FOR_EACH (Permission, rule, permissions)
        for (char **tool = rule->tools; *tool; tool++) {
            g_autofree char *name = expose(f, *tool);
            if (name)
                add_once(f->exposure->renames,
                         g_strdup_printf("%s: %s becomes %s%s%s%s", rule->file, rule->pattern, rule->before,
                                         own_name(f), rule->between, name));
        }
}

/* Cline's lists, Codex's modes and Gemini CLI's "trust". */
static void find_in_entry(Finder *f) {
    Span entry = f->entry->host->read->entry;
    for (const char *const *key = NAMES("autoApprove", "alwaysAllow"); *key; key++)
        for (SpanIter it = span_iter(span_get(entry, *key)); span_next(&it);) {
            g_autofree char *tool = span_string(it.value);
            if (tool)
                approve(f, tool);
        }
    for (SpanIter it = span_iter(span_get(entry, "tools")); it.in_object && span_next(&it);) {
        g_autofree char *tool = span_string(it.key);
        Span mode = span_get(it.value, "approval_mode");
        if (span_is_string(mode, "approve"))
            approve(f, tool);
        else if (span_is_string(mode, "prompt"))
            g_free(expose(f, tool));
    }
    if (span_is_string(span_get(entry, "default_tools_approval_mode"), "approve"))
        approve(f, "*");
    g_autofree char *trusted = span_is_true(span_get(entry, "trust")) ? expose(f, "*") : NULL;
    if (trusted)
        add_once(f->exposure->renames,
                 g_strdup_printf("%s: the \"trust\" of %s becomes a rule that allows mcp_%s_%s",
                                 f->entry->file->source->path, f->entry->spec->name, own_name(f), trusted));
}

static void find_apps(Finder *f) {
    for (SpanIter it = span_iter(span_of(f->entry->server->listed.tools)); span_next(&it);) {
        Span meta = span_get(it.value, "_meta");
        g_autofree char *tool = span_string(span_get(it.value, "name"));
        if (tool && (span_get(meta, "ui").data || span_get(meta, "ui/resourceUri").data))
            g_free(expose(f, tool));
    }
}

Exposure exposure_for(const SetupPlan *plan, const PlannedFile *file) {
    Exposure self = {g_ptr_array_new_with_free_func(g_free), g_ptr_array_new(),
                     g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
    FOR_EACH (PlannedEntry, entry, plan->entries) {
        if (entry->file != file || entry->stays)
            continue;
        Finder finder = {&self, entry};
        find_in_rules(&finder);
        find_in_entry(&finder);
        find_apps(&finder);
    }
    return self;
}

void exposure_clear(Exposure *self) {
    g_ptr_array_unref(self->globs);
    g_ptr_array_unref(self->servers);
    g_ptr_array_unref(self->renames);
    g_ptr_array_unref(self->approved);
}
