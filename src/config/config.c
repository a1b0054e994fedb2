#include "config/config.h"

#include "base/bounds.h"
#include "base/spelling.h"
#include "base/text.h"
#include "config/folders.h"
#include "config/servers.h"
#include "config/variables.h"

#include <string.h>

#define MIN_RESULT_BYTES 1000
#define DAY_SECONDS 86400

/* A string with its variables expanded. Sets `unset` (may be NULL, to fail instead) if one has no value. */
static char *read_expanded(const Config *self, Document *document, Span object, const char *key,
                           GError **unset) {
    g_autofree char *text = document_string(document, object, key);
    g_autofree char *workspace = host_file_project(self->path ? self->path : "");
    g_autoptr(GError) error = NULL;
    char *expanded = text ? variables_expand(&(Variables){.workspace = workspace}, text, &error) : NULL;
    if (error && !unset)
        document_fail(document, span_get(object, key), "%s", error->message);
    else if (error && !*unset)
        *unset = g_steal_pointer(&error);
    return expanded;
}

static bool is_web_url(const char *url) {
    return url && (g_str_has_prefix(url, "http://") || g_str_has_prefix(url, "https://"));
}

static void drop_final_slashes(char *url) {
    for (size_t size = url ? strlen(url) : 0; size && url[size - 1] == '/'; size--)
        url[size - 1] = '\0';
}

static void read_llm(Config *self, Document *document) {
    Span section = document_section(document, document_root(document), "llm",
                                    NAMES("api", "base_url", "model", "api_key", "judge", "timeout_seconds"));
    if (!section.data)
        return;
    LlmSettings *llm = &self->llm;
    g_autoptr(GError) unset = NULL;
    llm->anthropic = document_choice(document, section, "api", NAMES("openai", "anthropic"), 0);
    llm->judge_always = document_choice(document, section, "judge", NAMES("contested", "always"), 0);
    llm->timeout_seconds = document_number(document, section, "timeout_seconds", 8, 0.05, 600);
    llm->base_url = read_expanded(self, document, section, "base_url", &unset);
    llm->model = read_expanded(self, document, section, "model", &unset);
    llm->api_key = read_expanded(self, document, section, "api_key", &unset);
    if (unset) {
        /* Hosts start us with few variables, and the local models can still serve. */
        g_ptr_array_add(self->warnings, g_strconcat("the LLM is not used: ", unset->message, NULL));
        return;
    }
    if (!llm->base_url && llm->anthropic)
        llm->base_url = g_strdup("https://api.anthropic.com/v1");
    drop_final_slashes(llm->base_url);
    if (!is_web_url(llm->base_url))
        document_fail(document, section, "\"llm\" needs a \"base_url\" that starts with http:// or https://");
    if (text_is_blank(llm->model))
        document_fail(document, section, "\"llm\" needs a \"model\"");
    llm->configured = true;
}

/* Hosts share the config file, and each has a limit of its own, which `setup` puts in its entry. */
static bool limit_results_for_host(Settings *settings, GError **error) {
    const char *text = g_getenv(RESULT_LIMIT_VARIABLE);
    guint64 bytes = 0;
    if (text_is_blank(text))
        return true;
    if (!g_ascii_string_to_unsigned(text, 10, MIN_RESULT_BYTES, MAX_MESSAGE_BYTES, &bytes, NULL))
        return fail(error, SB_ERROR_INVALID,
                    "$" RESULT_LIMIT_VARIABLE " must be a whole number from %d to %zu", MIN_RESULT_BYTES,
                    (size_t)MAX_MESSAGE_BYTES);
    if (!settings->max_result_bytes || bytes < settings->max_result_bytes)
        settings->max_result_bytes = bytes;
    return true;
}

static void read_settings(Config *self, Document *d) {
    Span s = document_section(d, document_root(d), "switchboard",
                              NAMES("model_dir", "poll_seconds", "max_result_bytes", "public_url",
                                    "allowed_origins", "allowed_hosts", "allow_admin_commands",
                                    "allow_private_urls", "max_user_processes", "user_idle_seconds",
                                    "drain_seconds", "caller_requests_per_minute", "caller_max_in_flight",
                                    "learning_groups", "telemetry", "learning", "keep_requests",
                                    "retention_days", "price_per_million_tokens", "turns_per_month", "expose",
                                    "audit", "audit_arguments", "audit_retention_days"));
    g_autofree char *model_dir = read_expanded(self, d, s, "model_dir", NULL);
    g_autofree char *base = g_path_get_dirname(self->path ? self->path : "");
    const char *from_environment = g_getenv("SWITCHBOARD_MODEL_DIR");
    self->settings = (Settings){
        .model_dir = model_dir                         ? folders_resolve(model_dir, self->path ? base : NULL)
                     : text_is_blank(from_environment) ? NULL
                                                       : g_strdup(from_environment),
        .poll_seconds = document_number(d, s, "poll_seconds", 300, 0.1, DAY_SECONDS),
        .max_result_bytes =
            (size_t)document_number(d, s, "max_result_bytes", 0, MIN_RESULT_BYTES, MAX_MESSAGE_BYTES),
        .expose = document_list(d, s, "expose"),
        .public_url = read_expanded(self, d, s, "public_url", NULL),
        .allowed_origins = document_list(d, s, "allowed_origins"),
        .allowed_hosts = document_list(d, s, "allowed_hosts"),
        .allow_admin_commands = document_flag(d, s, "allow_admin_commands", false),
        .allow_private_urls = document_flag(d, s, "allow_private_urls", false),
        .max_user_processes = (int)document_number(d, s, "max_user_processes", 64, 1, 10000),
        .user_idle_seconds = document_number(d, s, "user_idle_seconds", 900, 0.1, 7 * DAY_SECONDS),
        .drain_seconds = document_number(d, s, "drain_seconds", 30, 0, 3600),
        .caller_requests_per_minute = (int)document_number(d, s, "caller_requests_per_minute", 12000, 1, 1e7),
        .caller_max_in_flight = (int)document_number(d, s, "caller_max_in_flight", 256, 1, 1e6),
        .learning_groups = document_list(d, s, "learning_groups"),
        .telemetry = document_flag(d, s, "telemetry", true),
        .learning = document_flag(d, s, "learning", true),
        .keep_requests = document_stated(d, s, "keep_requests"),
        .retention_days = document_number(d, s, "retention_days", 30, 0.001, 3650),
        .audit = document_stated(d, s, "audit"),
        .audit_arguments = document_flag(d, s, "audit_arguments", false),
        .audit_retention_days = document_number(d, s, "audit_retention_days", 365, 0.001, 36500),
        .price_per_million_tokens = document_number(d, s, "price_per_million_tokens", 3, 0, 10000),
        .turns_per_month = document_number(d, s, "turns_per_month", 10000, 0, 1e12),
    };
    for (char **glob = self->settings.expose; glob && *glob; glob++)
        if (!strchr(*glob, '.') && !g_str_equal(*glob, "*"))
            document_fail(d, span_get(s, "expose"),
                          "each of \"expose\" must be server.tool, such as \"%.100s.*\" for a whole server",
                          *glob);
    drop_final_slashes(self->settings.public_url);
    if (self->settings.public_url && !is_web_url(self->settings.public_url))
        document_fail(d, span_get(s, "public_url"), "\"public_url\" must start with http:// or https://");
}

/* Other top-level keys are the host's, so a slip in the name of one of our sections would go unseen. Where
 * the section can restrict, to go on without it is not safe. */
static void check_section_names(Config *self, Document *document) {
    enum { RESTRICTING = 6 };
    const char *const *ours = NAMES("governance", "routing", "switchboard", "users", "destructive", "pii",
                                    "channels", "llm", "mcpServers", "permissions");
    for (SpanIter it = span_iter(document_root(document)); span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        bool exact = false;
        int nearest = g_ascii_isalpha(*key) ? spelling_nearest(key, ours, &exact) : -1;
        if (nearest < 0 ||
            list_has((char **)NAMES("mcp_servers", "mcp.servers", "permission", "user", "channel"), key))
            continue;
        if (list_has((char **)NAMES("destructive", "pii"), ours[nearest]))
            document_fail(document, it.key, "\"%s\" belongs inside \"governance\"", key);
        else if (g_str_equal(key, ours[nearest]) || span_type(it.value) != SPAN_OBJECT)
            continue;
        else if (nearest < RESTRICTING)
            document_fail(document, it.key, "unknown section \"%s\"; did you mean \"%s\"?", key,
                          ours[nearest]);
        else
            g_ptr_array_add(self->warnings,
                            g_strdup_printf("\"%s\" is ignored; did you mean \"%s\"?", key, ours[nearest]));
    }
}

/* In a host's own file, such keys are about that host's own tools, or are read as its rules. */
static void warn_of_stray_restrictions(Config *self, Span root) {
    const char *const *read =
        NAMES("disabledMcpServers", "disabled_mcp_servers", "disabledMcpjsonServers", "deniedMcpServers",
              "disallowedTools", "excludeTools", "excludeMCPServers");
    for (SpanIter it = span_iter(root); span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        SpanIter first = span_iter(it.value);
        bool restricts = g_regex_match_simple(
            "^(disable|exclude|den[iy]|block|hid|(include|enabled?)d?_?tools)", key, G_REGEX_CASELESS, 0);
        bool holds_gate =
            !g_str_equal(key, "governance") && (span_type(span_get(it.value, "destructive")) == SPAN_STRING ||
                                                span_type(span_get(it.value, "pii")) == SPAN_STRING);
        if (holds_gate || (restricts && span_next(&first) && !list_has((char **)read, key)))
            g_ptr_array_add(
                self->warnings,
                g_strdup_printf(
                    "\"%s\" is ignored, and restricts nothing: use \"governance\" or a server's entry", key));
    }
}

static Config *config_from(Document *document, const char *path, GError **error) {
    g_autofree char *absolute = path ? g_canonicalize_filename(path, NULL) : NULL;
    g_autoptr(ServerFile) file = server_file_read(document, absolute, error);
    if (!file)
        return NULL;
    g_autoptr(Config) self = g_new0(Config, 1);
    self->refs = 1;
    self->path = g_steal_pointer(&absolute);
    hash_bytes(document_root(document).data, document_root(document).size, self->text_hash);
    self->warnings = g_ptr_array_ref(file->warnings);
    self->rule_files = g_ptr_array_ref(host_rules_files(file->rules));
    presets_read(&self->presets, document);
    self->servers = servers_read(file, &self->presets);
    check_section_names(self, document);
    if (file->app == &host_app_unknown)
        warn_of_stray_restrictions(self, document_root(document));
    read_llm(self, document);
    governance_read(&self->governance, document, self->servers);
    access_rules_read(&self->access, document, self->servers);
    g_autofree char *workspace = host_file_project(self->path ? self->path : "");
    auth_settings_read(&self->auth, document, &(Variables){.workspace = workspace});
    read_settings(self, document);
    return document_check(document, error) && limit_results_for_host(&self->settings, error)
               ? g_steal_pointer(&self)
               : NULL;
}

char *config_default_path(void) {
    return g_build_filename(g_get_user_config_dir(), "switchboard", "config.json", NULL);
}

Config *config_parse(const char *path, const char *text, size_t size, GError **error) {
    g_autoptr(Document) document = document_parse(path, text, size, error);
    return document ? config_from(document, path, error) : NULL;
}

Config *config_load(const char *path, GError **error) {
    g_autofree char *file = path ? g_strdup(path) : config_default_path();
    if (!path && !g_file_test(file, G_FILE_TEST_EXISTS))
        return config_parse(NULL, "", 0, error);
    g_autoptr(Document) document = document_read(file, error);
    return document ? config_from(document, file, error) : NULL;
}

Config *config_ref(const Config *self) {
    Config *config = (Config *)self;
    ref_take(&config->refs);
    return config;
}

void config_unref(Config *self) {
    if (!ref_drop(&self->refs))
        return;
    g_free(self->path);
    g_ptr_array_unref(self->servers);
    g_ptr_array_unref(self->warnings);
    g_free(self->llm.base_url);
    g_free(self->llm.model);
    g_free(self->llm.api_key);
    g_ptr_array_unref(self->rule_files);
    governance_clear(&self->governance);
    presets_clear(&self->presets);
    auth_settings_clear(&self->auth);
    access_rules_clear(&self->access);
    g_strfreev(self->settings.learning_groups);
    g_free(self->settings.model_dir);
    g_free(self->settings.public_url);
    g_strfreev(self->settings.expose);
    g_strfreev(self->settings.allowed_origins);
    g_strfreev(self->settings.allowed_hosts);
    g_free(self);
}

ToolSettings config_tool_settings(const Config *self, const char *server, const char *tool) {
    return governance_tool_settings(&self->governance, server, tool);
}
