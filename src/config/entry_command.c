#include "config/entry_command.h"

#include "config/env_file.h"
#include "config/folders.h"

#include <string.h>

#define ENV_KEYS NAMES("env", "environment", "envs")

/* Zed's older files have an object of "path", "args" and "env" for a command. */
static Span command_object(const EntryReader *r) {
    Span command = span_get(r->transport, "command");
    return span_type(command) == SPAN_OBJECT ? command : r->transport;
}

bool entry_has_command(const EntryReader *r) {
    Span command = span_get(r->transport, entry_key(r->transport, NAMES("command", "cmd"), SPAN_STRING));
    g_autofree char *text = span_string(command);
    return text ? !text_is_blank(text) : span_is_given(command);
}

static void read_env_file(EntryReader *r, GStrv *env) {
    g_autofree char *file = entry_path(r, "envFile");
    g_autoptr(GError) error = NULL;
    int skipped = 0;
    if (file && !env_file_read(file, r->app->tight_comments, env, &skipped, &error))
        entry_problem(r, error->message);
    if (skipped)
        g_ptr_array_add(r->warnings, g_strdup_printf("%s:%d is skipped: expected NAME=value", file, skipped));
}

GStrv entry_own_variables(const EntryReader *r) {
    GStrv own = g_new0(char *, 1);
    /* Whatever is wrong here is reported when the same members are read for the command. */
    Variables alone = {r->variables.workspace, r->variables.syntax, .unset = UNSET_FAILS};
    g_autofree char *written = span_string(span_get(r->transport, "envFile"));
    g_autofree char *expanded = written ? variables_expand(&alone, written, NULL) : NULL;
    g_autofree char *file = expanded ? folders_resolve(expanded, alone.workspace) : NULL;
    if (file)
        env_file_read(file, r->app->tight_comments, &own, &(int){0}, NULL);
    Span object = command_object(r);
    for (SpanIter it = span_iter(span_get(object, entry_key(object, ENV_KEYS, SPAN_OBJECT)));
         it.in_object && span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        g_autofree char *text =
            span_type(it.value) == SPAN_STRING ? span_string(it.value) : span_dup(it.value);
        alone.own = own; /* one may be built from an earlier one, or from the file's */
        g_autofree char *value = variables_expand(&alone, text, NULL);
        if (value && span_is_given(it.value) && !strchr(name, '='))
            own = g_environ_setenv(own, name, value, TRUE);
    }
    return own;
}

static bool is_variable_name(EntryReader *r, const char *name, Span place) {
    bool valid = name && *name && !strchr(name, '=');
    if (!valid)
        document_fail(r->document, place, "a variable's name cannot be empty or hold '='");
    return valid;
}

/* Codex's "env_vars" are passed on if they are set. Goose keeps its "env_keys" in a keyring, which we do not
 * read, so for us they have to be set. */
static void pass_on(EntryReader *r, const char *key, bool required) {
    for (SpanIter it = span_iter(document_typed(r->document, r->transport, key, SPAN_ARRAY));
         span_next(&it);) {
        g_autofree char *name =
            span_string(span_type(it.value) == SPAN_OBJECT ? span_get(it.value, "name") : it.value);
        const char *value = is_variable_name(r, name, it.value) ? variables_get(name) : NULL;
        g_autofree char *problem =
            g_strdup_printf("the variable %s of its \"%s\" is not set", name ? name : "", key);
        if (value)
            r->spec->env = g_environ_setenv(r->spec->env, name, value, TRUE);
        else if (required && name && !g_environ_getenv(r->variables.own, name))
            entry_problem(r, problem);
    }
}

static bool names_a_secret(const char *name) {
    return g_regex_match_simple("key|token|secret|pass|pwd|auth|cred", name, G_REGEX_CASELESS, 0);
}

/* A host would pass "${API_KEY}" as it stands, and the server would send that as its key. */
static bool is_placeholder_for_secret(const EntryReader *r, const char *name, const char *value) {
    if (!names_a_secret(name))
        return false;
    for (guint i = 0; i < r->variables.missing->len; i++) {
        g_autofree char *braced = g_strdup_printf("${%s}", (char *)r->variables.missing->pdata[i]);
        if (strstr(value, braced) ||
            (*value == '$' && g_str_equal(value + 1, r->variables.missing->pdata[i])))
            return true;
    }
    return false;
}

static void read_environment(EntryReader *r) {
    ServerSpec *spec = r->spec;
    spec->env = g_new0(char *, 1);
    read_env_file(r, &spec->env);
    pass_on(r, "env_vars", false);
    pass_on(r, "env_keys", true);
    Span object = command_object(r);
    const char *key = entry_key(object, ENV_KEYS, SPAN_OBJECT);
    for (SpanIter it = span_iter(document_map(r->document, object, key)); span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        if (!is_variable_name(r, name, it.key) || span_type(it.value) == SPAN_NULL)
            continue;
        g_autofree char *value = entry_expand(r, document_scalar(r->document, it.value, key), r->app->unset);
        if (!is_placeholder_for_secret(r, name, value))
            spec->env = g_environ_setenv(spec->env, name, value, TRUE);
    }
}

static bool exists_in(const char *folder, const char *name) {
    g_autofree char *cwd = g_canonicalize_filename(folder, NULL);
    g_autofree char *path = folders_resolve(name, cwd);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* Cursor takes a whole command line as `command`. A path that merely holds a space stays whole. */
static GStrv split_command(const char *command, const char *folder) {
    g_auto(GStrv) words = NULL;
    bool is_line = strchr(command, ' ') && !exists_in(folder, command) &&
                   g_shell_parse_argv(command, NULL, &words, NULL) &&
                   (!strchr(words[0], '/') || exists_in(folder, words[0]));
    return is_line ? g_steal_pointer(&words) : g_strdupv((char **)NAMES(command));
}

/* An argument never loses a variable: "${DIR}/" would become the root folder. */
static void add_arguments(EntryReader *r, GPtrArray *argv, Span object, const char *key) {
    g_auto(GStrv) args = document_list(r->document, object, key);
    for (char **arg = args; arg && *arg; arg++) {
        bool may_stay = argv->len && r->app->unset != UNSET_FAILS;
        g_ptr_array_add(argv, entry_expand(r, g_strdup(*arg), may_stay ? UNSET_STAYS : UNSET_FAILS));
    }
}

void entry_read_command(EntryReader *r, const char *default_folder) {
    r->spec->folder = entry_path(r, "cwd");
    if (!r->spec->folder)
        r->spec->folder = g_strdup(default_folder);
    Span object = command_object(r);
    GPtrArray *argv = g_ptr_array_new();
    if (span_type(span_get(r->transport, "command")) == SPAN_ARRAY) { /* as opencode has it */
        add_arguments(r, argv, r->transport, "command");
    } else {
        g_autofree char *command =
            entry_text(r, object, object.data == r->transport.data ? NAMES("command", "cmd") : NAMES("path"));
        g_auto(GStrv) words = text_is_blank(command) ? NULL : split_command(command, r->spec->folder);
        for (char **word = words; word && *word; word++)
            g_ptr_array_add(argv, g_strdup(*word));
    }
    if (!argv->len) {
        document_fail(r->document, r->entry, "server \"%s\" has an empty \"command\"", r->spec->id);
        g_ptr_array_add(argv, g_strdup(""));
    }
    add_arguments(r, argv, object, "args");
    r->spec->argv = list_finish(argv);
    read_environment(r);
}

void entry_expand_home(GStrv argv) {
    g_autofree char *program = g_path_get_basename(argv[0]);
    /* These run their arguments on another system, which has a home of its own; only a mount's source is
     * ours. */
    bool runs_elsewhere =
        list_has((char **)NAMES("ssh", "docker", "podman", "kubectl", "wsl", "wsl.exe"), program);
    for (size_t i = 0; argv[i]; i++) {
        bool is_ours =
            !i || !runs_elsewhere || list_has((char **)NAMES("-v", "--volume", "--env-file"), argv[i - 1]);
        if (is_ours && folders_is_home_relative(argv[i])) {
            g_autofree char *written = argv[i];
            argv[i] = g_strconcat(g_get_home_dir(), written + 1, NULL);
        }
    }
}

static bool is_inherited(char *const *globs, const char *name) {
    if (g_str_has_prefix(name, "SWITCHBOARD_") || g_str_equal(name, "ROUTER_ADMIN_TOKEN"))
        return false;
    bool wanted = false;
    for (; *globs; globs++)
        if (g_pattern_match_simple(*globs + (**globs == '!'), name))
            wanted = **globs != '!';
    return wanted;
}

void entry_inherit_environment(EntryReader *r, char *const *globs, bool only_secrets) {
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++) {
        const char *value = is_inherited(globs, *name) ? variables_get(*name) : NULL;
        if (value &&
            (!only_secrets || strstr(value, "://") || (names_a_secret(*name) && !g_path_is_absolute(value))))
            r->spec->env = g_environ_setenv(r->spec->env, *name, value, FALSE);
    }
}
