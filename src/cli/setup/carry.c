#include "cli/setup/carry.h"

#include "base/json/writer.h"
#include "cli/setup/habits.h"
#include "config/spec_read.h"
#include "ingest/reconcile.h"

char *carry_bare_entry(const char *entry) {
    GString *out = g_string_new("{");
    write_members(out, span_of(entry), NAMES(IMPORTED_KEY));
    write_object(out, IMPORTED_KEY);
    write_members(out, span_get(span_of(entry), IMPORTED_KEY), NAMES("rules"));
    return g_string_free(g_string_append(out, "}}"), FALSE);
}

static const char *project_of(const PlannedServer *server) {
    const PlannedEntry *first = server->entries->len ? server->entries->pdata[0] : NULL;
    return first ? first->host->row->project : server->row ? server->row->project : NULL;
}

static void add_name(GPtrArray *names, const char *name) {
    if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, g_strdup(name));
}

/* All that it has been called, also in entries that left their hosts earlier. */
static GStrv names_of(const PlannedServer *server) {
    GPtrArray *names = g_ptr_array_new();
    add_name(names, server->spec ? server->spec->name : NULL);
    FOR_EACH (PlannedEntry, entry, server->entries)
        add_name(names, entry->spec->name);
    Span imported = span_get(span_of(server->row ? server->row->entry : NULL), IMPORTED_KEY);
    for (SpanIter it = span_iter(span_get(imported, "also")); span_next(&it);) {
        g_autofree char *name = span_string(span_get(it.value, "name"));
        add_name(names, name);
    }
    return list_finish(names);
}

static bool host_has(const SetupPlan *plan, const HostApp *app, const char *name, const char *project) {
    FOR_EACH (PlannedEntry, entry, plan->entries)
        if (entry->file->source->app == app && g_str_equal(entry->host->read->name, name) &&
            g_strcmp0(entry->host->row->project, project) == 0)
            return true;
    return false;
}

/* A host that never had the server can reach it from now on, so what its rules say of that name counts. A
 * project's file has no say outside that project. */
static char *rules_of_stranger(const SetupPlan *plan, const PlannedServer *server, const PlannedFile *file) {
    const ServerFile *source = file->source;
    const char *project = project_of(server);
    GString *rules = g_string_new("[");
    g_auto(GStrv) names = names_of(server);
    for (char **name = names; *name && (!source->project || g_strcmp0(source->project, project) == 0); name++)
        if (!host_has(plan, source->app, *name, project))
            host_rules_write(source->rules, &(RuleSubject){*name, .project = project, .is_anothers = true},
                             rules);
    write_array_end(rules);
    return g_string_free(rules, FALSE);
}

static bool switches_off_everywhere(Span rule) {
    return !span_get(rule, "folder").data &&
           (span_is_true(span_get(rule, "disabled")) || span_is_false(span_get(rule, "enabled")));
}

bool carry_is_off_in(const SetupPlan *plan, const PlannedServer *server, const PlannedFile *file) {
    FOR_EACH (PlannedEntry, entry, server->entries)
        if (entry->file == file && entry->spec->disabled)
            return true;
    g_autofree char *rules = rules_of_stranger(plan, server, file);
    for (SpanIter it = span_iter(span_of(rules)); span_next(&it);)
        if (switches_off_everywhere(it.value))
            return true;
    return false;
}

/* A host's rule for all tools goes on binding that host if it also covers ours. */
static void add_rules(PlannedServer *server, const PlannedFile *file, const char *rules) {
    g_autoptr(GString) kept = g_string_new("[");
    for (SpanIter it = span_iter(span_of(rules)); span_next(&it);) {
        bool still_binds = span_is_true(span_get(it.value, "general")) && file->asks_for_us &&
                           span_get(it.value, "askTools").data;
        if (!still_binds && !switches_off_everywhere(it.value))
            write_span(kept, NULL, it.value);
    }
    write_array_end(kept);
    server->changed |= stored_entry_add_rules(&server->row->entry, span_of(kept->str));
}

static bool names_a_tool(const ToolFilter *filter, const ToolList *listed) {
    for (SpanIter it = span_iter(span_of(listed->tools)); span_next(&it);) {
        g_autofree char *tool = span_string(span_get(it.value, "name"));
        for (size_t i = 0; tool && filter->patterns[i]; i++)
            if (filter_pattern_matches(filter, i, tool))
                return true;
    }
    return false;
}

/* A namesake may be the same product in another version or with another key. Its limits count if they name a
 * tool that this one has. */
static void add_filters_of(PlannedServer *server, const PlannedEntry *other) {
    g_autoptr(GString) rules = g_string_new("[");
    FOR_EACH (ToolFilter, filter, other->spec->restrictions.filters) {
        if (filter->general || !names_a_tool(filter, &server->listed))
            continue;
        write_object(rules, NULL);
        write_list(rules, NAMES("includeTools", "excludeTools", "askTools")[filter->kind], filter->bare);
        write_list(rules, "exceptTools", filter->except);
        write_string(rules, "file", other->file->source->path);
        write_object_end(rules);
    }
    write_array_end(rules);
    add_rules(server, other->file, rules->str);
}

static void add_namesakes(const SetupPlan *plan, PlannedServer *server) {
    g_auto(GStrv) names = names_of(server);
    FOR_EACH (PlannedEntry, other, plan->entries) {
        const char *project = other->host->row->project;
        if (!other->server || !list_has(names, other->spec->name) ||
            (project && g_strcmp0(project, server->row->project) != 0))
            continue;
        /* Its own entries' rules are there already, but may spell out a server's name that it no longer has.
         */
        if (other->server != server || !g_str_equal(other->spec->id, server->row->id))
            add_filters_of(server, other);
    }
}

static void set_member(PlannedServer *server, const char *key, const char *json) {
    GString *out = g_string_new("{");
    write_members(out, span_of(server->row->entry), NAMES(key));
    write_span(out, key, span_of(json));
    write_object_end(out);
    g_free(server->row->entry);
    server->row->entry = g_string_free(out, FALSE);
    server->changed = true;
}

/* A variable that another server names is taken to be that server's secret. */
static void inherit_environment(const SetupPlan *plan, PlannedServer *server, Giving gives) {
    g_autoptr(GPtrArray) withheld = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *glob =
             NAMES("*TOKEN*", "*SECRET*", "*PASSWORD*", "*KEY*", "*AUTH*", "*CREDENTIAL*");
         gives == GIVES_ALL_BUT_SECRETS && *glob; glob++)
        add_name(withheld, *glob);
    FOR_EACH (PlannedServer, other, plan->servers)
        for (char **name = other->variables; other != server && name && *name; name++)
            add_name(withheld, *name);
    g_autoptr(GString) globs = g_string_new("[\"*\"");
    FOR_EACH (char, name, withheld) {
        g_autofree char *negated = g_strconcat("!", name, NULL);
        write_string(globs, NULL, negated);
    }
    write_array_end(globs);
    set_member(server, "inheritEnv", globs->str);
}

static void add_what_it_had(const SetupPlan *plan, PlannedServer *server) {
    Giving gives = GIVES_LITTLE;
    double seconds = 0;
    FOR_EACH (PlannedEntry, entry, server->entries) {
        gives = entry->stays ? gives : MAX(gives, habits_of(entry->host->read->app)->gives);
        seconds = entry->stays ? seconds : MAX(seconds, entry->spec->call_seconds);
    }
    if (gives != GIVES_LITTLE && server->spec->argv &&
        !span_get(span_of(server->row->entry), "inheritEnv").data)
        inherit_environment(plan, server, gives);
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    if (seconds > server->spec->call_seconds)
        set_member(server, "callSeconds", g_ascii_dtostr(number, sizeof number, seconds));
}

void carry_restrictions(const SetupPlan *plan, PlannedServer *server) {
    if (!server->row || !plan_serves(server))
        return;
    FOR_EACH (PlannedEntry, entry, server->entries) {
        g_autofree char *rules = host_entry_rules(entry->host, server->row->entry, entry->spec->disabled);
        add_rules(server, entry->file, rules);
        server->changed |= stored_entry_add_host(&server->row->entry, entry->host);
    }
    FOR_EACH (PlannedFile, file, plan->files) {
        g_autofree char *rules = rules_of_stranger(plan, server, file);
        add_rules(server, file, rules);
    }
    add_namesakes(plan, server);
    add_what_it_had(plan, server);

    g_autoptr(GError) error = NULL;
    ServerSpec *spec = registration_spec(server->row, &error);
    if (spec) {
        spec_unref(server->spec);
        server->spec = spec;
    }
    if (!spec || spec->problem || spec->disabled)
        plan_keep_server(server, !spec ? error->message
                                 : spec->problem
                                     ? spec->problem
                                     : "a host has it switched off in this folder; run setup in another");
}
