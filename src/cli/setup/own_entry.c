#include "cli/setup/own_entry.h"

#include "base/json/writer.h"
#include "base/platform.h"
#include "cli/setup/habits.h"
#include "config/folders.h"
#include "config/formats/splice.h"

#include <string.h>

#define STORE_VARIABLE "SWITCHBOARD_STORE"

/* A package manager's link outlasts an upgrade, and the file that it leads to does not. */
static char *program_path(void) {
    g_autofree char *real = platform_executable();
    g_autofree char *linked = g_find_program_in_path("switchboard");
    return g_strdup(linked && g_path_is_absolute(linked) && folders_same(linked, real) ? linked : real);
}

static void add_path_option(GStrvBuilder *words, const char *option, const char *path) {
    g_autofree char *absolute = path ? g_canonicalize_filename(path, NULL) : NULL;
    if (absolute)
        g_strv_builder_add_many(words, option, absolute, NULL);
}

/* Hosts start their servers anywhere and with few variables, so every path is spelt out. */
static GStrv command_line(const SetupPlan *plan, const PlannedFile *file) {
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *program = program_path();
    g_strv_builder_add_many(words, program, "stdio", NULL);
    add_path_option(words, "--config", plan->options.invocation->config_path);
    add_path_option(words, "--state-dir", plan->options.invocation->state_dir);
    add_path_option(words, "--folder", file->source->project);
    return g_strv_builder_end(words);
}

static bool is_same_path(const char *given, const char *ours) {
    g_autofree char *absolute = ours ? g_canonicalize_filename(ours, NULL) : NULL;
    return absolute && folders_same(given, absolute);
}

/* One with any other option may serve another store, or another caller. */
static bool serves_our_store(const SetupPlan *plan, char *const *argv) {
    const Invocation *ours = plan->options.invocation;
    g_autofree char *usual = g_build_filename(g_get_user_state_dir(), "switchboard", NULL);
    const char *state_dir = usual;
    if (!g_str_equal(argv[1], "stdio"))
        return false;
    for (argv += 2; argv[0] && argv[1]; argv += 2) {
        if (g_str_equal(*argv, "--state-dir"))
            state_dir = argv[1];
        else if (g_str_equal(*argv, "--config") ? !is_same_path(argv[1], ours->config_path)
                                                : !g_str_equal(*argv, "--folder"))
            return false;
    }
    return !*argv && is_same_path(state_dir, ours->state_dir);
}

bool own_entry_recognise(const SetupPlan *plan, PlannedFile *file, const HostEntry *entry,
                         const ServerSpec *spec) {
    bool is_ours = spec && spec_is_switchboard(spec);
    if (!is_ours && !g_str_equal(entry->read->name, OWN_NAME))
        return false;
    const char *what = !is_ours                              ? "is not `switchboard stdio`"
                       : spec->disabled                      ? "is switched off"
                       : !serves_our_store(plan, spec->argv) ? "has other options than this setup"
                                                             : NULL;
    if (what && !file->obstacle)
        file->obstacle = g_strdup_printf("this file's entry \"%s\" %s", entry->read->name, what);
    else if (!what && g_strcmp0(entry->read->project, file->source->project) == 0)
        file->own = entry->read;
    return true;
}

GStrv own_entry_keys(const PlannedFile *file) {
    if (file->own)
        return g_strdupv(file->own->keys);
    FOR_EACH (FileEntry, entry, file->source->entries) {
        if (g_strcmp0(entry->project, file->source->project) != 0)
            continue;
        GStrv keys = g_strdupv(entry->keys);
        char **name = &keys[g_strv_length(keys) - 1];
        g_free(*name);
        *name = g_strdup(OWN_NAME);
        return keys;
    }
    return g_strdupv((char **)NAMES(file->source->app->key, OWN_NAME));
}

static bool has_password(const char *url) {
    g_autoptr(GUri) uri = url ? g_uri_parse(url, G_URI_FLAGS_HAS_PASSWORD, NULL) : NULL;
    return url && (!uri || g_uri_get_password(uri) || strstr(url, "password="));
}

static Restrictions restrictions_on_us(const SetupPlan *plan, const PlannedFile *file) {
    g_autofree char *json = own_entry_json(plan, file, NULL);
    const char *name = file->own ? file->own->name : OWN_NAME;
    const char *project = file->source->project;
    g_autoptr(GString) rules = g_string_new("[");
    host_rules_write(file->source->rules,
                     &(RuleSubject){name, span_of(json), project, .in_project_file = project}, rules);
    write_array_end(rules);
    Restrictions restrictions;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    restrictions_read(&restrictions, NULL, name, (Span){0}, warnings);
    restrictions_add_rules(&restrictions, name, (Span){0}, span_of(rules->str), warnings);
    return restrictions;
}

void own_entry_foresee(const SetupPlan *plan, PlannedFile *file) {
    const HostApp *app = file->source->app;
    Restrictions ours = restrictions_on_us(plan, file);
    file->refuses_us =
        ours.off || restrictions_hide(&ours, "find_tools") || restrictions_hide(&ours, "invoke");
    file->asks_for_us = restrictions_ask(&ours, "invoke") && restrictions_ask(&ours, "invoke_read");
    restrictions_clear(&ours);
    if (file->obstacle)
        return;
    if (file->refuses_us)
        file->obstacle =
            g_strdup_printf("%s's rules allow no server \"" OWN_NAME "\"; allow it there first", app->title);
    else if (has_password(plan->options.invocation->store_url) &&
             (!habits_of(app)->passes_variables || !g_getenv(STORE_VARIABLE)))
        file->obstacle = g_strdup("the store's password can reach a host's entry only as $" STORE_VARIABLE
                                  ", and only if the host passes variables on");
}

/* Every host reaches every server, and so passes on what any of them names. */
static GStrv variables_to_pass(const SetupPlan *plan, const PlannedFile *file) {
    g_autoptr(GHashTable) set = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (PlannedServer, server, plan->servers)
        for (char **name = server->variables; plan_serves(server) && name && *name; name++)
            g_hash_table_add(set, *name);
    /* The host itself reached its remote servers with these. */
    for (const char *const *name = NAMES("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY",
                                         "no_proxy", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS");
         *name && habits_of(file->source->app)->gives == GIVES_LITTLE; name++)
        if (!text_is_blank(g_getenv(*name)))
            g_hash_table_add(set, (char *)*name);
    if (has_password(plan->options.invocation->store_url))
        g_hash_table_add(set, STORE_VARIABLE);
    g_autofree char **borrowed = (char **)g_hash_table_get_keys_as_array(set, NULL);
    GStrv names = g_strdupv(borrowed);
    list_sort(names);
    return names;
}

/* Only names of variables are written, and never their values, but for those that say where our files are. */
static void write_environment(GString *out, const SetupPlan *plan, const Habits *habits, char *const *names) {
    const char *store = plan->options.invocation->store_url;
    write_object(out, habits->shape == SHAPE_OPENCODE ? "environment"
                      : habits->shape == SHAPE_GOOSE  ? "envs"
                                                      : "env");
    g_autofree char *limit = g_strdup_printf("%d", habits->result_bytes);
    write_string(out, RESULT_LIMIT_VARIABLE, limit);
    write_string(out, STORE_VARIABLE, has_password(store) ? NULL : store);
    for (const char *const *name =
             NAMES("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "SWITCHBOARD_MODEL_DIR", "SWITCHBOARD_KEY_FILE");
         *name; name++) {
        g_autofree char *path =
            text_is_blank(g_getenv(*name)) ? NULL : g_canonicalize_filename(g_getenv(*name), NULL);
        write_string(out, *name, list_has(names, *name) ? NULL : path);
    }
    for (; habits->reference && *names; names++) {
        g_autofree char *reference = g_strconcat(habits->reference, *names, "}", NULL);
        write_string(out, *names, reference);
    }
    write_object_end(out);
}

static void write_command(GString *out, EntryShape shape, char *const *argv) {
    write_string(out, "type",
                 shape == SHAPE_OPENCODE || shape == SHAPE_COPILOT ? "local"
                 : shape == SHAPE_TYPED || shape == SHAPE_GOOSE    ? "stdio"
                                                                   : NULL);
    if (shape == SHAPE_OPENCODE) {
        write_list(out, "command", argv);
        return;
    }
    write_string(out, shape == SHAPE_GOOSE ? "cmd" : "command", argv[0]);
    write_list(out, "args", argv + 1);
}

/* The host's patience for the slowest of the entries is now its patience for us. */
static void write_timeout(GString *out, const SetupPlan *plan, const PlannedFile *file,
                          const Habits *habits) {
    Span longest = {0};
    FOR_EACH (PlannedEntry, entry, plan->entries) {
        Span own = habits->timeout_key ? span_get(entry->host->read->entry, habits->timeout_key) : (Span){0};
        if (entry->file == file && !entry->stays &&
            span_number(own, 0) > span_number(longest, habits->usual_timeout))
            longest = own;
    }
    write_span(out, habits->timeout_key, longest);
}

/* Goose fails an entry that names a key which it does not have, so only its own entries' are named. */
static void write_goose_members(GString *out, const SetupPlan *plan, const PlannedFile *file) {
    write_bool(out, "enabled", true);
    write_string(out, "name", OWN_NAME);
    write_string(out, "description", "Finds and calls the tools of your MCP servers");
    write_array(out, "env_keys");
    FOR_EACH (PlannedEntry, entry, plan->entries)
        for (SpanIter it = span_iter(span_get(entry->host->read->entry, "env_keys"));
             entry->file == file && !entry->stays && span_next(&it);)
            write_span(out, NULL, it.value);
    write_array_end(out);
}

static void write_approved(GString *out, EntryShape shape, const GPtrArray *approved) {
    (shape == SHAPE_CODEX ? write_object : write_array)(out, shape == SHAPE_CODEX ? "tools" : "autoApprove");
    FOR_EACH (char, tool, approved)
        if (shape == SHAPE_CODEX)
            write_span(out, tool, span_of("{\"approval_mode\":\"approve\"}"));
        else
            write_string(out, NULL, tool);
    (shape == SHAPE_CODEX ? write_object_end : write_array_end)(out);
}

static void write_union(GString *out, const char *key, Span old, Span fresh) {
    write_array(out, key);
    for (SpanIter it = span_iter(old); span_next(&it);)
        write_span(out, NULL, it.value);
    for (SpanIter it = span_iter(fresh); span_next(&it);) {
        bool known = false;
        for (SpanIter earlier = span_iter(old); span_next(&earlier);)
            known |= span_means_same(earlier.value, it.value);
        write_span(out, NULL, known ? (Span){0} : it.value);
    }
    write_array_end(out);
}

/* What the user has set stays, but for the command line. */
static void write_merged(GString *out, const char *key, Span old, Span fresh) {
    bool is_command = key && list_has((char **)NAMES("command", "cmd", "args"), key);
    if (!old.data || !fresh.data || is_command || span_type(old) != span_type(fresh)) {
        write_span(out, key, fresh.data ? fresh : old);
    } else if (span_type(old) == SPAN_ARRAY) {
        write_union(out, key, old, fresh);
    } else if (span_type(old) != SPAN_OBJECT) {
        write_span(out, key, span_number(fresh, 0) > span_number(old, 0) ? fresh : old);
    } else {
        write_object(out, key);
        for (int of_old = 0; of_old < 2; of_old++)
            for (SpanIter it = span_iter(of_old ? old : fresh); span_next(&it);) {
                g_autofree char *name = span_string(it.key);
                if (!of_old || !span_get(fresh, name).data)
                    write_merged(out, name, span_get(old, name), span_get(fresh, name));
            }
        write_object_end(out);
    }
}

char *own_entry_json(const SetupPlan *plan, const PlannedFile *file, const GPtrArray *approved) {
    const Habits *habits = habits_of(file->source->app);
    g_auto(GStrv) argv = command_line(plan, file);
    g_auto(GStrv) names = variables_to_pass(plan, file);
    g_autoptr(GString) out = g_string_new("{");
    write_command(out, habits->shape, argv);
    write_environment(out, plan, habits, names);
    if (habits->shape == SHAPE_CODEX && *names)
        write_list(out, "env_vars", names);
    if (habits->shape == SHAPE_COPILOT)
        write_span(out, "tools", span_of("[\"*\"]"));
    if (habits->shape == SHAPE_GOOSE)
        write_goose_members(out, plan, file);
    write_timeout(out, plan, file, habits);
    if (approved && approved->len)
        write_approved(out, habits->shape, approved);
    write_object_end(out);
    GString *merged = g_string_new(NULL);
    write_merged(merged, NULL, file->own ? file->own->entry : (Span){0}, span_of(out->str));
    return g_string_free(merged, FALSE);
}
