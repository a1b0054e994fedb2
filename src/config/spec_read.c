#include "config/spec_read.h"

#include "base/bounds.h"
#include "base/json/writer.h"
#include "base/spelling.h"
#include "base/text.h"
#include "config/entry_command.h"
#include "config/entry_remote.h"
#include "config/hosts/rules.h"
#include "config/secrets.h"

#include <math.h>
#include <string.h>

#define DEFAULT_START_SECONDS 600 /* a first `npx` or `docker` run downloads for minutes */
#define DEFAULT_CALL_SECONDS 300
#define DEFAULT_MAX_CALL_SECONDS 3600
#define MAX_SECONDS 86400

/* Cline may keep the command or URL in an object of its own. */
static Span transport_object(Span entry) {
    Span transport = span_get(entry, "transport");
    bool is_flat = span_get(entry, "command").data || span_get(entry, "url").data;
    return span_type(transport) == SPAN_OBJECT && !is_flat ? transport : entry;
}

static void read_transport(EntryReader *r, const char *default_folder) {
    const char *key = entry_key(r->transport, NAMES("type", "transport", "transportType"), SPAN_STRING);
    g_autofree char *type = document_string(r->document, r->transport, key);
    bool has_command = entry_has_command(r);
    bool has_url = entry_has_url(r);
    if (has_command && has_url && !type) {
        document_fail(r->document, r->entry, "server \"%s\" has both a \"command\" and a \"url\"",
                      r->spec->id);
    } else if (has_url && (!has_command || !list_has((char **)NAMES("stdio", "local"), type))) {
        entry_read_remote(r, type);
    } else if (has_command) {
        if (r->app->literal_commands)
            r->variables.syntax = SYNTAX_NONE;
        entry_read_command(r, default_folder);
    } else if (!r->spec->disabled) {
        document_fail(r->document, r->entry, "server \"%s\" needs a \"command\" or a \"url\"", r->spec->id);
    }
}

/* Where the file does not tell the host. Those that count seconds stop at an hour, and have keys of their
 * own. */
static TimeoutUnit guess_unit(Span entry, double timeout) {
    bool of_seconds_host = span_get(entry, "autoApprove").data || span_get(entry, "alwaysAllow").data ||
                           span_is_string(span_get(entry, "type"), "streamableHttp");
    bool is_minutes = fmod(timeout, 60) == 0 && fmod(timeout, 500) != 0;
    return timeout < 1000 || (timeout <= 3600 && (of_seconds_host || is_minutes)) ? TIMEOUT_SECONDS
                                                                                  : TIMEOUT_MILLISECONDS;
}

/* A host's value is its own affair, so one that makes no sense here is ignored and not refused. */
static double host_seconds(double seconds, double fallback) {
    return seconds > 0 ? CLAMP(seconds, 0.1, MAX_SECONDS) : fallback;
}

static void read_timeouts(EntryReader *r) {
    ServerSpec *spec = r->spec;
    Span entry = r->entry;
    double timeout = span_number(span_get(entry, "timeout"), 0);
    TimeoutUnit unit = r->app->timeout == TIMEOUT_UNSTATED ? guess_unit(entry, timeout) : r->app->timeout;
    if (unit == TIMEOUT_MILLISECONDS_FROM_1000 && timeout >= 1000)
        unit = TIMEOUT_MILLISECONDS;
    double call = unit == TIMEOUT_SECONDS ? timeout : unit == TIMEOUT_MILLISECONDS ? timeout / 1000 : 0;
    call = span_number(span_get(entry, "tool_timeout_sec"), call);
    double start = span_number(span_get(entry, "startup_timeout_sec"),
                               span_number(span_get(entry, "startup_timeout_ms"), 0) / 1000);
    spec->start_seconds = document_number(r->document, entry, "startSeconds",
                                          host_seconds(start, DEFAULT_START_SECONDS), 0.1, MAX_SECONDS);
    spec->call_seconds = document_number(r->document, entry, "callSeconds",
                                         host_seconds(call, DEFAULT_CALL_SECONDS), 0.1, MAX_SECONDS);
    spec->max_call_seconds =
        document_number(r->document, entry, "maxCallSeconds",
                        MAX(spec->call_seconds, DEFAULT_MAX_CALL_SECONDS), 0.1, MAX_SECONDS);
}

/* Unknown keys are the host's, so a slip in one of ours would go unseen. Without its "agents", a server would
 * reach presets that it was meant to be kept from. */
static void check_spelling(EntryReader *r) {
    const char *const *ours = NAMES("agents", "shared", "keepDaemons", "startSeconds", "callSeconds",
                                    "maxCallSeconds", "ignoreUnsupported", "command", "args", "env", "envs",
                                    "envFile", "inheritEnv", "headers", "timeout");
    for (SpanIter it = span_iter(r->entry); it.in_object && span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        int nearest = g_ascii_isalpha(*key) ? spelling_nearest(key, ours, NULL) : -1;
        if (nearest < 0 || g_str_equal(key, ours[nearest]))
            continue;
        if (nearest == 0)
            document_fail(r->document, it.key, "unknown key \"%s\"; did you mean \"agents\"?", key);
        else
            g_ptr_array_add(r->warnings,
                            g_strdup_printf("\"%s\" is ignored; did you mean \"%s\"?", key, ours[nearest]));
    }
}

static void read_options(EntryReader *r) {
    check_spelling(r);
    ServerSpec *spec = r->spec;
    spec->agents = document_list(r->document, r->entry, "agents");
    spec->keep_daemons = document_flag(r->document, r->entry, "keepDaemons", false);
    spec->shared = document_flag(r->document, r->entry, "shared", false);
    spec->era = document_choice(r->document, r->entry, "era", NAMES("auto", "legacy", "modern"), ERA_UNKNOWN);
    read_timeouts(r);
}

/* `alias` is an object of "host", "name" and "in_project_file". */
static void write_rules_here(GString *rules, const EntryReader *r, Span alias) {
    g_autofree char *host = span_string(span_get(alias, "host"));
    g_autofree char *name = span_string(span_get(alias, "name"));
    g_autoptr(HostRules) here = host_rules_new();
    g_autoptr(GError) error = NULL;
    if (!host_rules_gather_here(here, host_app_named(host), &error)) {
        g_autofree char *what = g_strdup_printf("this project's rules (%s)", error->message);
        write_object(rules, NULL);
        write_string(rules, "unsupported", what);
        write_object_end(rules);
    }
    RuleSubject subject = {name ? name : r->spec->name, r->entry,
                           .in_project_file = span_is_true(span_get(alias, "in_project_file"))};
    host_rules_write(here, &subject, rules);
}

/* An import sees one project's files, and a user's server goes on to be used in others, which have rules of
 * their own. So those of the project that we are running in are read now, for each host that had it. */
static GString *imported_rules(const EntryReader *r, Span imported) {
    GString *rules = g_string_new("[");
    for (SpanIter it = span_iter(span_get(imported, "rules")); span_next(&it);)
        write_span(rules, NULL, it.value);
    if (imported.data)
        write_rules_here(rules, r, imported);
    for (SpanIter it = span_iter(span_get(imported, "also")); span_next(&it);)
        write_rules_here(rules, r, it.value);
    write_array_end(rules);
    return rules;
}

static void read_restrictions(EntryReader *r, Span rules) {
    ServerSpec *spec = r->spec;
    restrictions_read(&spec->restrictions, r->document, spec->id, r->entry, r->warnings);
    restrictions_add_rules(&spec->restrictions, spec->id, r->entry, rules, r->warnings);
    spec->disabled = spec->restrictions.off;
    if (spec->restrictions.unsupported)
        entry_problem(r, spec->restrictions.unsupported);
}

static char *join_warnings(const EntryReader *r) {
    for (guint i = 0; i < r->variables.missing->len; i++)
        g_ptr_array_add(r->warnings, g_strdup_printf("the variable %s is not set",
                                                     (char *)r->variables.missing->pdata[i]));
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < r->warnings->len; i++)
        if (!strstr(text->str, r->warnings->pdata[i]))
            g_string_append_printf(text, "%s%s", text->len ? "; " : "", (char *)r->warnings->pdata[i]);
    return text->len ? g_strdup(text->str) : NULL;
}

/* Hosts rewrite their files with the keys in another order, which must not cost a sign-in. */
static void write_set(GString *out, const char *key, char **list) {
    g_auto(GStrv) sorted = g_strdupv(list);
    list_sort(sorted);
    write_list(out, key, sorted);
}

/* The owner is part of the definition, or a user could register the org's URL and get its sign-in. */
static void compute_hashes(const EntryReader *r, Span rules) {
    ServerSpec *spec = r->spec;
    g_autoptr(GString) text = g_string_new(NULL);
    write_string(text, tier_name(spec->tier), spec->owner);
    write_list(text, "argv", spec->argv);
    write_set(text, "env", spec->env);
    write_string(text, "folder", spec->folder);
    write_string(text, "url", spec->url);
    write_set(text, "headers", spec->headers);
    write_string(text, "client", entry_keyed_client(r));
    write_bool(text, "public_only", spec->public_only);
    hash_text(text->str, spec->definition);

    write_string(text, "id", spec->id);
    write_int(text, "registration", spec->registration);
    write_string(text, "problem", spec->problem);
    write_string(text, "secret", spec->oauth.client_secret);
    write_span(text, "entry", r->entry);
    write_span(text, "rules", rules);
    hash_text(text->str, spec->fingerprint);
}

/* After the hashes, since a shell's variables differ from one start to the next. To mask all of them would
 * leave little of an error message. */
static void collect_secrets_and_inherit(EntryReader *r, bool literal) {
    g_auto(GStrv) globs =
        r->spec->argv && !literal ? document_list(r->document, r->entry, "inheritEnv") : NULL;
    if (globs)
        entry_inherit_environment(r, globs, true);
    r->spec->secrets = secrets_collect(r->spec, r->variables.values);
    if (globs)
        entry_inherit_environment(r, globs, false);
}

static VariableSyntax syntax_for(const SpecOrigin *origin, const HostApp *app) {
    if (origin->literal)
        return SYNTAX_NONE;
    return origin->app && app->expands_as_config ? SYNTAX_BRACED : app->variables;
}

static ServerSpec *spec_begin(const char *name, Span imported, const SpecOrigin *origin) {
    g_autofree char *written = span_string(span_get(imported, "name"));
    ServerSpec *spec = g_new(ServerSpec, 1);
    *spec = (ServerSpec){.refs = 1,
                         .id = spec_id_for(name),
                         .name = g_strdup(origin->name ? origin->name
                                          : written    ? written
                                                       : name),
                         .tier = origin->tier,
                         .owner = g_strdup(origin->owner),
                         .registration = origin->registration,
                         .by_user = origin->by_user,
                         .public_only = origin->public_only};
    return spec;
}

ServerSpec *spec_read(Document *document, const char *name, Span entry, const SpecOrigin *origin) {
    Span imported = origin->app ? (Span){0} : span_get(entry, IMPORTED_KEY);
    ServerSpec *spec = spec_begin(name, imported, origin);
    if (!*spec->id || g_utf8_strlen(spec->id, -1) > MAX_SERVER_ID)
        document_fail(document, entry, "a server's name must have 1 to %d characters", MAX_SERVER_ID);
    if (span_type(entry) != SPAN_OBJECT)
        document_fail(document, entry, "server \"%s\" must be an object", spec->id);

    g_autofree char *host = span_string(span_get(imported, "host"));
    const HostApp *app = origin->app ? origin->app : host_app_named(host);
    g_autofree char *folder = origin->folder ? g_strdup(origin->folder) : g_get_current_dir();
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) missing = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    EntryReader reader = {spec,
                          document,
                          entry,
                          transport_object(entry),
                          app,
                          {origin->workspace ? origin->workspace : folder, syntax_for(origin, app),
                           .values = values, .missing = missing},
                          warnings};
    g_auto(GStrv) own = reader.variables.own = entry_own_variables(&reader);
    g_autoptr(GString) carried = imported_rules(&reader, imported);
    Span rules = origin->app ? origin->rules : span_of(carried->str);

    read_restrictions(&reader, rules);
    read_options(&reader);
    read_transport(&reader, folder);
    spec->warning = join_warnings(&reader);
    compute_hashes(&reader, rules);
    collect_secrets_and_inherit(&reader, origin->literal);
    /* After the hashes, which key what is stored: many servers expand a ~ themselves, and so ran without
     * this. */
    if (spec->argv && !origin->literal)
        entry_expand_home(spec->argv);
    return spec;
}

ServerSpec *spec_parse(const char *name, const char *entry, const SpecOrigin *origin, GError **error) {
    g_autoptr(Document) document = document_parse(NULL, entry, strlen(entry), error);
    if (!document)
        return NULL;
    g_autoptr(ServerSpec) spec = spec_read(document, name, document_root(document), origin);
    return document_check(document, error) ? g_steal_pointer(&spec) : NULL;
}
