#include "config/config.h"

#include "base/bounds.h"
#include "base/text.h"
#include "config/servers.h"
#include "config/variables.h"

#include <string.h>

#define DAY_SECONDS 86400

static Stated read_stated(Document *document, Span object, const char *key) {
    Span value = document_typed(document, object, key, SPAN_BOOL);
    return !value.data ? UNSTATED : span_is_true(value) ? STATED_YES : STATED_NO;
}

/* A string with its variables expanded. Sets `unset` (may be NULL, to fail instead) if one has no value. */
static char *read_expanded(const Config *self, Document *document, Span object, const char *key,
                           GError **unset) {
    g_autofree char *text = document_string(document, object, key);
    g_autofree char *workspace = config_workspace(self->path ? self->path : "");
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

static void read_governance(Governance *governance, Document *document) {
    const char *const *gates = NAMES("flag", "allow", "ask", "deny");
    Span section = document_section(document, document_root(document), "governance",
                                    NAMES("destructive", "pii", "tools"));
    governance->destructive = document_choice(document, section, "destructive", gates, GATE_FLAG);
    governance->pii = document_choice(document, section, "pii", gates, GATE_FLAG);
    governance->tools = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (SpanIter it = span_iter(document_map(document, section, "tools")); span_next(&it);) {
        char *id = span_string(it.key);
        const char *dot = strchr(id, '.');
        if (span_type(it.value) != SPAN_OBJECT || !dot || (strchr(id, '*') && !g_str_equal(dot, ".*")))
            document_fail(document, it.key,
                          "each of \"tools\" must be an object named server.tool or server.*");
        document_only(document, it.value, NAMES("read_only", "destructive", "pii", "hidden"));
        ToolSettings tool = {
            read_stated(document, it.value, "read_only"), read_stated(document, it.value, "destructive"),
            read_stated(document, it.value, "pii"), read_stated(document, it.value, "hidden")};
        if (tool.read_only == STATED_YES && tool.destructive == STATED_YES)
            document_fail(document, it.key, "a tool cannot be both read-only and destructive");
        g_hash_table_insert(governance->tools, id, g_memdup2(&tool, sizeof tool));
    }
}

static void read_settings(Config *self, Document *d) {
    Span s = document_section(d, document_root(d), "switchboard",
                              NAMES("model_dir", "poll_seconds", "max_result_bytes", "public_url",
                                    "allowed_origins", "allowed_hosts", "allow_admin_commands",
                                    "allow_private_urls", "max_user_processes", "user_idle_seconds",
                                    "drain_seconds", "telemetry", "learning", "keep_requests",
                                    "retention_days", "price_per_million_tokens", "turns_per_month"));
    g_autofree char *model_dir = read_expanded(self, d, s, "model_dir", NULL);
    g_autofree char *base = g_path_get_dirname(self->path ? self->path : "");
    const char *from_environment = g_getenv("SWITCHBOARD_MODEL_DIR");
    self->settings = (Settings){
        .model_dir = model_dir ? g_canonicalize_filename(model_dir, self->path ? base : NULL)
                     : text_is_blank(from_environment) ? NULL
                                                       : g_strdup(from_environment),
        .poll_seconds = document_number(d, s, "poll_seconds", 300, 0.1, DAY_SECONDS),
        .max_result_bytes = (size_t)document_number(d, s, "max_result_bytes", 0, 1000, MAX_MESSAGE_BYTES),
        .public_url = read_expanded(self, d, s, "public_url", NULL),
        .allowed_origins = document_list(d, s, "allowed_origins"),
        .allowed_hosts = document_list(d, s, "allowed_hosts"),
        .allow_admin_commands = document_flag(d, s, "allow_admin_commands", false),
        .allow_private_urls = document_flag(d, s, "allow_private_urls", false),
        .max_user_processes = (int)document_number(d, s, "max_user_processes", 64, 1, 10000),
        .user_idle_seconds = document_number(d, s, "user_idle_seconds", 900, 0.1, 7 * DAY_SECONDS),
        .drain_seconds = document_number(d, s, "drain_seconds", 30, 0, 3600),
        .telemetry = document_flag(d, s, "telemetry", true),
        .learning = document_flag(d, s, "learning", true),
        .keep_requests = read_stated(d, s, "keep_requests"),
        .retention_days = document_number(d, s, "retention_days", 30, 0.001, 3650),
        .price_per_million_tokens = document_number(d, s, "price_per_million_tokens", 3, 0, 10000),
        .turns_per_month = document_number(d, s, "turns_per_month", 10000, 0, 1e12),
    };
    drop_final_slashes(self->settings.public_url);
    if (self->settings.public_url && !is_web_url(self->settings.public_url))
        document_fail(d, span_get(s, "public_url"), "\"public_url\" must start with http:// or https://");
}

static Config *config_from(Document *document, const char *path, GError **error) {
    g_autoptr(Config) self = g_new0(Config, 1);
    self->refs = 1;
    self->path = path ? g_canonicalize_filename(path, NULL) : NULL;
    self->servers = g_ptr_array_new_with_free_func((GDestroyNotify)spec_unref);
    self->warnings = g_ptr_array_new_with_free_func(g_free);
    presets_read(&self->presets, document);
    g_autofree char *workspace = path ? config_workspace(path) : NULL;
    servers_read(document, self->path, workspace, &self->presets, self->servers, self->warnings);
    read_llm(self, document);
    read_governance(&self->governance, document);
    read_settings(self, document);
    return document_check(document, error) ? g_steal_pointer(&self) : NULL;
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
    g_hash_table_unref(self->governance.tools);
    presets_clear(&self->presets);
    g_free(self->settings.model_dir);
    g_free(self->settings.public_url);
    g_strfreev(self->settings.allowed_origins);
    g_strfreev(self->settings.allowed_hosts);
    g_free(self);
}

static void overlay(ToolSettings *settings, const Config *self, const char *server, const char *tool) {
    g_autofree char *id = g_strconcat(server, ".", tool, NULL);
    const ToolSettings *top = g_hash_table_lookup(self->governance.tools, id);
    if (!top)
        return;
    /* Each of the two rules out the other, also one stated for the whole server. */
    settings->read_only = top->read_only                   ? top->read_only
                          : top->destructive == STATED_YES ? STATED_NO
                                                           : settings->read_only;
    settings->destructive = top->destructive               ? top->destructive
                            : top->read_only == STATED_YES ? STATED_NO
                                                           : settings->destructive;
    settings->pii = top->pii ? top->pii : settings->pii;
    settings->hidden = top->hidden ? top->hidden : settings->hidden;
}

ToolSettings config_tool_settings(const Config *self, const char *server, const char *tool) {
    ToolSettings settings = {0};
    overlay(&settings, self, server, "*");
    overlay(&settings, self, server, tool);
    return settings;
}

char *config_workspace(const char *path) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    g_autofree char *name = g_path_get_basename(folder);
    bool of_editor = list_has((char **)NAMES(".vscode", ".cursor", ".gemini"), name);
    return of_editor ? g_path_get_dirname(folder) : g_steal_pointer(&folder);
}
