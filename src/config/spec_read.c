#include "config/spec_read.h"

#include "base/bounds.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "config/secrets.h"
#include "config/variables.h"

#include <string.h>

#define DEFAULT_START_SECONDS 600 /* a first `npx` or `docker` run downloads for minutes */
#define DEFAULT_CALL_SECONDS 300
#define DEFAULT_MAX_CALL_SECONDS 3600
#define MAX_SECONDS 86400

typedef struct {
    ServerSpec *spec;
    Document *document;
    Span entry;
    const SpecOrigin *origin;
    Variables variables;
} Reader;

static void set_problem(Reader *r, const char *problem) {
    if (!r->spec->problem)
        r->spec->problem = g_strdup(problem);
}

/* Takes `text`. */
static char *expand(Reader *r, char *text) {
    if (!text || r->origin->literal)
        return text;
    g_autoptr(GError) error = NULL;
    char *expanded = variables_expand(&r->variables, text, &error);
    if (!expanded) {
        set_problem(r, error->message);
        return text;
    }
    g_free(text);
    return expanded;
}

/* The first of these members that is present: hosts differ in their names. */
static char *read_text(Reader *r, Span object, const char *const *keys) {
    char *text = NULL;
    for (; *keys && !text; keys++)
        text = document_string(r->document, object, *keys);
    return expand(r, text);
}

static char *read_path(Reader *r, const char *key) {
    g_autofree char *path = read_text(r, r->entry, NAMES(key));
    if (path && g_str_has_prefix(path, "~/"))
        return g_build_filename(g_get_home_dir(), path + 2, NULL);
    return path ? g_canonicalize_filename(path, r->variables.workspace) : NULL;
}

static void read_environment(Reader *r) {
    ServerSpec *spec = r->spec;
    spec->env = g_new0(char *, 1);
    g_autofree char *file = read_path(r, "envFile");
    g_autoptr(GError) error = NULL;
    if (file && !variables_read_file(file, &spec->env, &error))
        set_problem(r, error->message);
    for (SpanIter it = span_iter(document_map(r->document, r->entry, "env")); span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        if (!*name || strchr(name, '=')) {
            document_fail(r->document, it.key, "a name in \"env\" cannot be empty or hold '='");
        } else if (span_type(it.value) != SPAN_NULL) {
            g_autofree char *value = expand(r, document_scalar(r->document, it.value, "env"));
            spec->env = g_environ_setenv(spec->env, name, value, TRUE);
        }
    }
}

static bool exists_in(const char *folder, const char *name) {
    g_autofree char *cwd = g_canonicalize_filename(folder, NULL);
    g_autofree char *path = g_canonicalize_filename(name, cwd);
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

static void read_command(Reader *r, const char *command, const char *default_folder) {
    r->spec->folder = read_path(r, "cwd");
    if (!r->spec->folder)
        r->spec->folder = g_strdup(default_folder);
    GPtrArray *argv = g_ptr_array_new();
    g_auto(GStrv) words = split_command(command, r->spec->folder);
    for (size_t i = 0; words[i]; i++)
        g_ptr_array_add(argv, g_strdup(words[i]));
    g_auto(GStrv) args = document_list(r->document, r->entry, "args");
    for (size_t i = 0; args && args[i]; i++)
        g_ptr_array_add(argv, expand(r, g_strdup(args[i])));
    r->spec->argv = list_finish(argv);
    read_environment(r);
}

static void read_headers(Reader *r) {
    GPtrArray *headers = g_ptr_array_new();
    for (SpanIter it = span_iter(document_map(r->document, r->entry, "headers")); span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        g_autofree char *value = g_strstrip(expand(r, document_scalar(r->document, it.value, "headers")));
        if (!text_is_http_token(name))
            document_fail(r->document, it.key, "a name in \"headers\" is not a valid header name");
        if (strpbrk(value, "\r\n"))
            set_problem(r, "a header's value holds a line break");
        g_ptr_array_add(headers, g_strconcat(name, ": ", value, NULL));
    }
    r->spec->headers = list_finish(headers);
}

/* The first of these members that is present, as a list or as one string, joined by spaces. */
static char *read_words(Reader *r, Span object, const char *const *keys) {
    for (; *keys; keys++) {
        char *text = span_string(span_get(object, *keys));
        g_auto(GStrv) words = text ? NULL : document_list(r->document, object, *keys);
        if (text || words)
            return expand(r, text ? text : g_strjoinv(" ", words));
    }
    return NULL;
}

static Span oauth_section(Span entry) {
    Span section = span_get(entry, "oauth");
    return span_type(section) == SPAN_OBJECT ? section : span_get(entry, "auth");
}

static void read_oauth(Reader *r) {
    OAuthSettings *oauth = &r->spec->oauth;
    Span section = oauth_section(r->entry);
    oauth->off = span_is_false(span_get(r->entry, "oauth"));
    oauth->client_id = read_text(r, section, NAMES("clientId", "CLIENT_ID", "client_id"));
    oauth->client_secret = read_text(r, section, NAMES("clientSecret", "CLIENT_SECRET", "client_secret"));
    oauth->client_metadata_url = read_text(r, section, NAMES("clientMetadataUrl"));
    oauth->callback_port = (int)document_number(r->document, section, "callbackPort", 0, 1, 65535);
    oauth->redirect_uri = read_text(r, section, NAMES("redirectUri", "redirect_uri"));
    oauth->metadata_url = read_text(r, section, NAMES("authServerMetadataUrl"));
    oauth->authorization_url = read_text(r, section, NAMES("authorizationUrl"));
    oauth->token_url = read_text(r, section, NAMES("tokenUrl"));
    oauth->issuer = read_text(r, section, NAMES("issuer"));
    oauth->audience = read_words(r, section, NAMES("audiences", "audience"));
    oauth->resource = read_text(r, section, NAMES("resource"));
    oauth->scope = read_words(r, section, NAMES("scopes", "scope"));

    /* Copilot and Codex keep these beside the URL. */
    if (!oauth->client_id)
        oauth->client_id = read_text(r, r->entry, NAMES("oauthClientId"));
    if (!oauth->scope)
        oauth->scope = read_words(r, r->entry, NAMES("oauthScopes", "scopes"));
    if (!oauth->resource)
        oauth->resource = read_text(r, r->entry, NAMES("oauth_resource"));
}

static void read_remote(Reader *r, char *url, const char *type) {
    r->spec->url = g_strstrip(url);
    r->spec->transport = g_strcmp0(type, "sse") == 0 ? TRANSPORT_SSE : TRANSPORT_HTTP;
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL);
    if (!uri || !list_has((char **)NAMES("http", "https"), g_uri_get_scheme(uri)) ||
        text_is_blank(g_uri_get_host(uri)))
        set_problem(r, "its \"url\" is not an http:// or https:// address");
    read_headers(r);
    read_oauth(r);
}

static void read_transport(Reader *r, const char *default_folder) {
    g_autofree char *type = document_string(r->document, r->entry, "type");
    g_autofree char *command = read_text(r, r->entry, NAMES("command"));
    g_autofree char *url = read_text(r, r->entry, NAMES("httpUrl", "url", "serverUrl"));
    bool has_command = !text_is_blank(command);
    bool has_url = !text_is_blank(url);
    if (has_command && has_url && !type)
        document_fail(r->document, r->entry, "server \"%s\" has both a \"command\" and a \"url\"",
                      r->spec->id);
    else if (has_url && (!has_command || !g_str_equal(type, "stdio")))
        read_remote(r, g_steal_pointer(&url), type);
    else if (has_command)
        read_command(r, command, default_folder);
    else if (!r->spec->disabled)
        document_fail(r->document, r->entry, "server \"%s\" needs a \"command\" or a \"url\"", r->spec->id);
}

static void read_options(Reader *r) {
    ServerSpec *spec = r->spec;
    Document *document = r->document;
    Span entry = r->entry;
    spec->disabled =
        document_flag(document, entry, "disabled", false) || !document_flag(document, entry, "enabled", true);
    spec->agents = document_list(document, entry, "agents");
    spec->keep_daemons = document_flag(document, entry, "keepDaemons", false);
    spec->shared = document_flag(document, entry, "shared", false);
    spec->era = document_choice(document, entry, "era", NAMES("auto", "legacy", "modern"), ERA_UNKNOWN);
    spec->start_seconds =
        document_number(document, entry, "startSeconds", DEFAULT_START_SECONDS, 0.1, MAX_SECONDS);
    /* Gemini CLI's `timeout` is in milliseconds. Editors that use seconds give values too small for that. */
    double timeout = span_number(span_get(entry, "timeout"), 0);
    double seconds = timeout < 1 ? DEFAULT_CALL_SECONDS : timeout < 1000 ? timeout : timeout / 1000;
    spec->call_seconds =
        document_number(document, entry, "callSeconds", MIN(seconds, MAX_SECONDS), 0.1, MAX_SECONDS);
    spec->max_call_seconds =
        document_number(document, entry, "maxCallSeconds", MAX(spec->call_seconds, DEFAULT_MAX_CALL_SECONDS),
                        0.1, MAX_SECONDS);
    spec->include_tools = document_list(document, entry, "includeTools");

    GPtrArray *excluded = g_ptr_array_new();
    for (const char *const *key = NAMES("excludeTools", "disabledTools"); *key; key++) {
        g_auto(GStrv) names = document_list(document, entry, *key);
        for (size_t i = 0; names && names[i]; i++)
            g_ptr_array_add(excluded, g_strdup(names[i]));
    }
    spec->exclude_tools = list_finish(excluded);

    if (span_is_true(span_get(entry, "sandboxEnabled")) || span_get(entry, "sandbox").data)
        spec->warning = g_strdup("its sandbox settings are not honoured: it runs with your own rights");
    else if (span_get(entry, "headersHelper").data)
        spec->warning = g_strdup("\"headersHelper\" is not run; give \"headers\" instead");
}

/* Hosts rewrite their files with the keys in another order, which must not cost a sign-in. */
static void write_set(GString *out, const char *key, char **list) {
    g_auto(GStrv) sorted = g_strdupv(list);
    list_sort(sorted);
    write_list(out, key, sorted);
}

/* The owner is part of the definition, or a user could register the org's URL and get its sign-in. */
static void compute_hashes(ServerSpec *spec, Span entry) {
    g_autoptr(GString) text = g_string_new(NULL);
    write_string(text, tier_name(spec->tier), spec->owner);
    write_list(text, "argv", spec->argv);
    write_set(text, "env", spec->env);
    write_string(text, "folder", spec->folder);
    write_string(text, "url", spec->url);
    write_set(text, "headers", spec->headers);
    /* Only under these two names: under the others, stored sign-ins are keyed without it. */
    Span oauth = oauth_section(entry);
    bool keyed = span_get(oauth, "clientId").data || span_get(oauth, "CLIENT_ID").data;
    write_string(text, "client", keyed ? spec->oauth.client_id : NULL);
    write_bool(text, "public_only", spec->public_only);
    hash_text(text->str, spec->definition);

    write_string(text, "id", spec->id);
    write_int(text, "registration", spec->registration);
    write_string(text, "problem", spec->problem);
    write_string(text, "secret", spec->oauth.client_secret);
    write_span(text, "entry", entry);
    hash_text(text->str, spec->fingerprint);
}

ServerSpec *spec_read(Document *document, const char *name, Span entry, const SpecOrigin *origin) {
    ServerSpec *spec = g_new(ServerSpec, 1);
    *spec = (ServerSpec){.refs = 1,
                         .id = spec_id_for(name),
                         .tier = origin->tier,
                         .owner = g_strdup(origin->owner),
                         .registration = origin->registration,
                         .public_only = origin->public_only};
    if (!*spec->id || strlen(spec->id) > MAX_SERVER_ID)
        document_fail(document, entry, "a server's name must have 1 to %d characters", MAX_SERVER_ID);
    if (span_type(entry) != SPAN_OBJECT)
        document_fail(document, entry, "server \"%s\" must be an object", spec->id);

    g_autofree char *folder = origin->folder ? g_strdup(origin->folder) : g_get_current_dir();
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    Reader reader = {spec,
                     document,
                     entry,
                     origin,
                     {origin->workspace ? origin->workspace : folder, origin->bare_variables, values}};
    read_options(&reader);
    read_transport(&reader, folder);
    spec->secrets = secrets_collect(spec, values);
    compute_hashes(spec, entry);
    return spec;
}

ServerSpec *spec_parse(const char *name, const char *entry, const SpecOrigin *origin, GError **error) {
    g_autoptr(Document) document = document_parse(NULL, entry, strlen(entry), error);
    if (!document)
        return NULL;
    g_autoptr(ServerSpec) spec = spec_read(document, name, document_root(document), origin);
    return document_check(document, error) ? g_steal_pointer(&spec) : NULL;
}
