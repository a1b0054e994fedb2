#include "config/hosts/rules.h"

#include "base/json/writer.h"
#include "base/spelling.h"
#include "config/folders.h"
#include "config/hosts/rule_formats.h"
#include "config/restrictions.h"

#include <fnmatch.h>
#include <string.h>

#define MAX_PATTERN_BYTES 1000

struct HostRules {
    GPtrArray *rules; /* of Rule */
    GPtrArray *files;
};

HostRules *host_rules_new(void) {
    HostRules *self = g_new(HostRules, 1);
    *self = (HostRules){g_ptr_array_new_with_free_func(rule_free), g_ptr_array_new_with_free_func(g_free)};
    return self;
}

void host_rules_free(HostRules *self) {
    g_ptr_array_unref(self->rules);
    g_ptr_array_unref(self->files);
    g_free(self);
}

GPtrArray *host_rules_files(const HostRules *self) {
    return self->files;
}

void host_rules_add(HostRules *self, Document *document, unsigned holds, const char *file,
                    const char *folder) {
    g_ptr_array_add(self->files, g_strdup(file));
    rule_formats_read(self->rules, document, holds, file, folder);
}

static gboolean is_same_file(const void *a, const void *b) {
    return folders_same(a, b);
}

static bool read_file(HostRules *self, unsigned holds, const char *file, const char *project,
                      GError **error) {
    if (g_ptr_array_find_with_equal_func(self->files, file, is_same_file, NULL))
        return true;
    g_ptr_array_add(self->files, g_strdup(file));
    if (!g_file_test(file, G_FILE_TEST_IS_REGULAR))
        return true;
    g_autoptr(Document) document = document_read(file, error);
    if (document)
        rule_formats_read(self->rules, document, holds, file, project);
    return document && document_check(document, error);
}

bool host_rules_gather(HostRules *self, const HostApp *app, const char *project, GError **error) {
    for (const HostPath *row = app->paths; row->holds; row++) {
        if (row->holds == HOLDS_SERVERS || (row->level == LEVEL_PROJECT) != (project != NULL))
            continue;
        g_auto(GStrv) files = host_path_files(row, project);
        for (char **file = files; *file; file++)
            if (!read_file(self, row->holds, *file, project, error)) {
                g_prefix_error(error, "cannot tell what %s denies: ", app->title);
                return false;
            }
    }
    return true;
}

bool host_rules_gather_here(HostRules *self, const HostApp *app, GError **error) {
    g_auto(GStrv) folders = folders_current();
    for (char **folder = folders; *folder; folder++)
        if (!host_rules_gather(self, app, *folder, error))
            return false;
    return true;
}

/* A server's name as written, and as hosts spell it inside a tool's. */
static GStrv name_spellings(const char *name) {
    GPtrArray *spellings = g_ptr_array_new();
    g_ptr_array_add(spellings, g_strstrip(g_strdup(name)));
    for (const char *const *filler = NAMES("_", "-", ""); *filler; filler++) {
        GString *plain = g_string_new(NULL);
        for (const char *p = name; *p; p = g_utf8_find_next_char(p, NULL))
            if (g_ascii_isalnum(*p) || *p == '_' || *p == '-')
                g_string_append_c(plain, *p);
            else
                g_string_append(plain, *filler);
        g_ptr_array_add(spellings, g_string_free(plain, FALSE));
    }
    return list_finish(spellings);
}

static bool names_server(const char *pattern, const char *name) {
    g_autofree char *wanted = g_strstrip(g_utf8_casefold(pattern, -1));
    g_autofree char *folded = g_utf8_casefold(name, -1);
    g_auto(GStrv) spellings = name_spellings(folded);
    for (char **spelling = spellings; *spelling; spelling++)
        if (pattern_matches(wanted, *spelling, false))
            return true;
    return false;
}

static bool any_names(char *const *patterns, const char *name) {
    for (; patterns && *patterns; patterns++)
        if (names_server(*patterns, name))
            return true;
    return false;
}

/* The URL, or the command line. NULL if it has none. */
static char *target_of(Span entry, bool *is_url) {
    char *url = span_string(span_get(entry, "url"));
    g_autofree char *command = span_string(span_get(entry, "command"));
    *is_url = url != NULL;
    if (url || !command)
        return url;
    GString *line = g_string_new(command);
    for (SpanIter it = span_iter(span_get(entry, "args")); span_next(&it);) {
        g_autofree char *arg = span_string(it.value);
        g_string_append_printf(line, " %s", arg ? arg : "");
    }
    return g_string_free(line, FALSE);
}

static bool selects(const Rule *rule, const RuleSubject *server) {
    bool is_url = false;
    g_autofree char *written = target_of(server->entry, &is_url);
    g_autofree char *expanded = written && rule->urls
                                    ? variables_expand(&(Variables){"/", .unset = UNSET_STAYS}, written, NULL)
                                    : NULL;
    char *const *targets = !written ? NULL : is_url ? rule->urls : rule->commands;
    for (char *const *target = targets; target && *target; target++)
        if (g_pattern_match_simple(*target, written) ||
            (expanded && g_pattern_match_simple(*target, expanded)))
            return true;
    /* Anyone can choose a name, so where an allow-list has addresses or commands, a name is not enough. */
    return !(rule->kind == RULE_ONLY && targets && *targets) && any_names(rule->names, server->name);
}

static void add_once(GPtrArray *texts, char *text) {
    if (*text && !g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
        g_ptr_array_add(texts, text);
    else
        g_free(text);
}

/* Adds what is left of a glob once it has matched `prefix`: "mcp__*__drop" leaves "drop" and "*__drop". Gives
 * whether it spells that prefix out. */
static bool add_remainders(GPtrArray *remainders, const char *pattern, const char *prefix) {
    size_t length = strlen(pattern);
    for (size_t split = 0; split <= MIN(length, MAX_PATTERN_BYTES); split++) {
        g_autofree char *head = g_strndup(pattern, split);
        if (fnmatch(head, prefix, FNM_CASEFOLD | FNM_NOESCAPE) == 0 || g_str_equal(head, prefix))
            add_once(remainders, g_strdup(pattern + split - g_str_has_suffix(head, "*")));
    }
    return *prefix && g_ascii_strncasecmp(pattern, prefix, strlen(prefix)) == 0;
}

/* Adds the patterns for this server's tools that a pattern for any server's amounts to. Gives whether it
 * names this server. */
static bool add_tool_patterns(GPtrArray *patterns, const char *pattern, const NameForm *forms,
                              const char *name) {
    g_auto(GStrv) spellings = name_spellings(name);
    bool named = false;
    for (const NameForm *form = forms; form->before; form++)
        for (char **spelling = spellings; form->between && *spelling; spelling++) {
            g_autofree char *whole = g_strconcat(form->before, *spelling, NULL);
            g_autofree char *prefix = g_strconcat(whole, form->between, NULL);
            named |= add_remainders(patterns, pattern, prefix);
            if (*form->before && g_ascii_strcasecmp(pattern, whole) == 0) {
                add_once(patterns, g_strdup("*"));
                named = true;
            }
        }
    if (!named && !forms->between)
        add_once(patterns, g_strdup(pattern));
    return named;
}

static void write_texts(GString *out, const char *key, GPtrArray *texts) {
    g_auto(GStrv) list = list_finish(texts);
    if (*list)
        write_list(out, key, list);
}

static void write_tool_rule(GString *out, const Rule *rule, const char *name) {
    GPtrArray *patterns = g_ptr_array_new();
    bool named = add_tool_patterns(patterns, rule->pattern, rule->forms, name);
    bool applies = patterns->len;
    write_texts(out, rule->kind == RULE_HIDE ? "excludeTools" : "askTools", patterns);
    if (!applies)
        return;
    GPtrArray *except = g_ptr_array_new();
    for (char **pattern = rule->except; pattern && *pattern; pattern++)
        add_tool_patterns(except, *pattern, rule->forms, name);
    write_texts(out, "exceptTools", except);
    if (!named)
        write_bool(out, "general", true);
}

static void write_effect(GString *out, const Rule *rule, const RuleSubject *server) {
    switch (rule->kind) {
    case RULE_OFF:
    case RULE_ONLY:
        if (selects(rule, server) == (rule->kind == RULE_OFF))
            write_bool(out, "disabled", true);
        break;
    case RULE_OVERRIDE:
        if (any_names(rule->names, server->name))
            write_members(out, span_of(rule->json), NULL);
        break;
    case RULE_HIDE:
    case RULE_ASK:
        write_tool_rule(out, rule, server->name);
        break;
    case RULE_ALLOW:
        break;
    }
}

static bool names_it(const Rule *rule, const char *name) {
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func(g_free);
    return rule->pattern ? add_tool_patterns(patterns, rule->pattern, rule->forms, name)
                         : rule->kind != RULE_ONLY && !list_has(rule->names, "*");
}

void host_rules_write(const HostRules *self, const RuleSubject *server, GString *out) {
    for (guint i = 0; i < self->rules->len; i++) {
        const Rule *rule = self->rules->pdata[i];
        bool elsewhere = rule->folder && server->project && !folders_same(rule->folder, server->project);
        if (elsewhere || (rule->for_project_files && !server->in_project_file) ||
            (rule->for_user_files && server->in_project_file) ||
            (server->is_anothers && !names_it(rule, server->name)))
            continue;
        g_autoptr(GString) effect = g_string_new("{");
        write_effect(effect, rule, server);
        if (effect->len == 1)
            continue;
        write_string(effect, "file", rule->file);
        write_string(effect, "folder", server->project ? NULL : rule->folder);
        write_object_end(effect);
        write_span(out, NULL, span_of(effect->str));
    }
}

static void permission_free(void *data) {
    Permission *self = data;
    g_strfreev(self->tools);
    g_free(self);
}

GPtrArray *host_rules_permissions(const HostRules *self, const char *name) {
    GPtrArray *permissions = g_ptr_array_new_with_free_func(permission_free);
    for (guint i = 0; i < self->rules->len; i++) {
        const Rule *rule = self->rules->pdata[i];
        if ((rule->kind != RULE_ALLOW && rule->kind != RULE_ASK) || !names_it(rule, name))
            continue;
        GPtrArray *tools = g_ptr_array_new();
        add_tool_patterns(tools, rule->pattern, rule->forms, name);
        const NameForm *newest = rule->forms;
        while (newest[1].before)
            newest++;
        Permission permission = {rule->file, rule->pattern, list_finish(tools), newest->before,
                                 newest->between};
        g_ptr_array_add(permissions, g_memdup2(&permission, sizeof permission));
    }
    return permissions;
}

/* The server's part of a rule for one server's tools; NULL if it has none that we can tell. */
static char *server_part(const Rule *rule) {
    const NameForm *form = rule->forms;
    if (!form->between || !g_str_has_prefix(rule->pattern, form->before))
        return NULL;
    const char *start = rule->pattern + strlen(form->before);
    const char *end = strstr(start, form->between);
    return end ? g_strndup(start, end - start) : *form->before ? g_strdup(start) : NULL;
}

static bool reaches_any(const Rule *rule, const char *wanted, char *const *names) {
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func(g_free);
    for (; *names; names++) {
        if (rule->pattern)
            add_tool_patterns(patterns, rule->pattern, rule->forms, *names);
        if (patterns->len || (!rule->pattern && names_server(wanted, *names)))
            return true;
    }
    return false;
}

void host_rules_check(const HostRules *self, const char *file, char *const *names, GPtrArray *warnings) {
    for (guint i = 0; i < self->rules->len; i++) {
        const Rule *rule = self->rules->pdata[i];
        g_autofree char *part = rule->pattern ? server_part(rule) : NULL;
        for (char *const *wanted = part ? (char *const *)NAMES(part) : rule->names; wanted && *wanted;
             wanted++) {
            /* A host's rules also cover its other files' servers, and some its own tools, such as
             * "web_fetch". */
            int near = spelling_nearest(*wanted, (const char *const *)names, NULL);
            bool is_for_file = g_strcmp0(rule->file, file) == 0 && !rule->folder &&
                               !rule->for_project_files && (!rule->pattern || *rule->forms->before);
            if (rule->kind == RULE_OVERRIDE || rule->kind == RULE_ALLOW || (near < 0 && !is_for_file) ||
                reaches_any(rule, *wanted, names))
                continue;
            g_ptr_array_add(warnings, g_strdup_printf("%s: the rule \"%s\" matches no server%s%s%s",
                                                      rule->file, rule->pattern ? rule->pattern : *wanted,
                                                      near < 0 ? " in this file" : "; the nearest is \"",
                                                      near < 0 ? "" : names[near], near < 0 ? "" : "\""));
        }
    }
}
