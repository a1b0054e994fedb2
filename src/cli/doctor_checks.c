#include "cli/doctor_checks.h"

#include "auth/discovery.h"
#include "llm/client.h"
#include "store/losses.h"

#define MODEL_SECONDS 30

static void check_free(void *data) {
    Check *self = data;
    g_free(self->subject);
    g_free(self->message);
    g_free(self->fix);
    g_free(self->stderr_tail);
    g_free(self);
}

GPtrArray *checks_new(void) {
    return g_ptr_array_new_with_free_func(check_free);
}

static Check *add(GPtrArray *checks, const char *area, CheckLevel level, const char *subject,
                  const char *message, const char *fix) {
    Check *check = g_new(Check, 1);
    *check = (Check){area, level, g_strdup(subject), g_strdup(message), g_strdup(fix), NULL};
    g_ptr_array_add(checks, check);
    return check;
}

Config *check_config(GPtrArray *checks, const char *path) {
    g_autoptr(GError) error = NULL;
    Config *config = config_load(path, &error);
    if (!config) {
        add(checks, "config", CHECK_PROBLEM, NULL, error->message,
            "Correct the file, or name another with --config. Backends are checked once it can be read.");
        return NULL;
    }
    g_autofree char *usual = config_default_path();
    guint count = config->servers->len;
    g_autofree char *summary = config->path ? g_strdup_printf("%u server%s", count, count == 1 ? "" : "s")
                                            : g_strdup("there is no such file, so the defaults apply");
    add(checks, "config", CHECK_OK, config->path ? config->path : usual, summary, NULL);
    for (guint i = 0; i < config->warnings->len; i++)
        add(checks, "config", CHECK_WARNING, NULL, config->warnings->pdata[i],
            "Edit the file; running routers reload it.");
    return config;
}

static const char *store_fix(const GError *error) {
    switch (error->domain == STORE_ERROR ? error->code : STORE_ERROR_FAILED) {
    case STORE_ERROR_UNAVAILABLE:
        return "Start the database and let it take writes, or correct --store or SWITCHBOARD_STORE.";
    case STORE_ERROR_BUSY:
        return "Another process is holding the store. Try again, or stop that process.";
    case STORE_ERROR_NEWER:
        return "Upgrade this Switchboard to the version that last wrote the store.";
    case STORE_ERROR_CORRUPT:
        return "Bring back a backup with `switchboard restore`.";
    case STORE_ERROR_UNWRITABLE:
        return "Make room on the store's disk, or let Switchboard write to it. Running routers then carry "
               "on.";
    case STORE_ERROR_KEY:
        return "Put this store's sealing key back, or name its file in SWITCHBOARD_KEY_FILE.";
    default:
        return "Check that the state folder (--state-dir) is yours to write, and that its disk has room.";
    }
}

Store *check_store(GPtrArray *checks, const Invocation *invocation) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Store) store = invocation_store(invocation, &error);
    g_autofree char *loss = NULL;
    if (!store || !store_check(store, &error) || !store_find_loss(store, &loss, &error)) {
        add(checks, "store", CHECK_PROBLEM, NULL, error->message, store_fix(error));
        return NULL;
    }
    if (loss)
        add(checks, "store", CHECK_PROBLEM, store_location(store), loss, STORE_LOSS_FIX);
    else
        add(checks, "store", CHECK_OK, store_location(store), "whole and writable", NULL);
    return g_steal_pointer(&store);
}

void check_models(GPtrArray *checks, Models *models) {
    models_wait(models, deadline_in(MODEL_SECONDS));
    g_autofree char *cause = NULL;
    ModelsState state = models_state(models, &cause);
    if (state == MODELS_READY)
        add(checks, "models", CHECK_OK, NULL, "loaded", NULL);
    else if (state == MODELS_LOADING)
        add(checks, "models", CHECK_WARNING, NULL, "still downloading, so searches go by words alone",
            "Run `switchboard model fetch`, which shows its progress.");
    else
        add(checks, "models", CHECK_PROBLEM, NULL, cause,
            "Run `switchboard model fetch`. With no network, fetch to a folder elsewhere and name it in "
            "SWITCHBOARD_MODEL_DIR. Until then, searches go by words alone.");
}

void check_llm(GPtrArray *checks, const LlmSettings *settings) {
    if (!settings->configured)
        return;
    g_autoptr(Llm) llm =
        llm_new(&(LlmOptions){settings->anthropic, settings->base_url, settings->model, settings->api_key});
    LlmCall call = {.system =
                        "This is a test of the connection. Call the tool `confirm` with `ok` set to true.",
                    .user = "Confirm.",
                    .tool = "confirm",
                    .description = "Confirms that tool calls work.",
                    .schema = "{\"type\":\"object\",\"properties\":{\"ok\":{\"type\":\"boolean\"}},"
                              "\"required\":[\"ok\"],\"additionalProperties\":false}",
                    .deadline = deadline_in(settings->timeout_seconds)};
    g_autoptr(GError) error = NULL;
    g_autoptr(json_object) reply = llm_call(llm, &call, &error);
    if (reply)
        add(checks, "llm", CHECK_OK, settings->model, "answers with a tool call", NULL);
    else
        add(checks, "llm", CHECK_PROBLEM, settings->model, error->message,
            error_is(error, SB_ERROR_INVALID) ? "Choose a model that can call tools."
            : error_is(error, SB_ERROR_TIMEOUT)
                ? "Choose a faster model, or raise \"timeout_seconds\" under \"llm\"."
                : "Check \"base_url\", \"model\" and \"api_key\" under \"llm\". Until then, the local models "
                  "decide alone.");
}

void check_sign_on(GPtrArray *checks, const Config *config) {
    const AuthSettings *auth = &config->auth;
    if (!auth->issuer)
        return;
    g_auto(PublishedKeys) published = {0};
    g_autoptr(GError) error = NULL;
    if (!discovery_fetch_keys(&published, auth->issuer, auth->jwks_url, NULL, &error))
        add(checks, "auth", CHECK_PROBLEM, auth->issuer, error->message,
            "Check \"issuer\" under \"auth\", and that this machine can reach the provider.");
    else if (!key_set_size(published.keys))
        add(checks, "auth", CHECK_PROBLEM, auth->issuer, "has no signing key of a kind that we accept",
            "Have it sign access tokens with RSA of 2,048 bits or more, or with ECDSA.");
    else
        add(checks, "auth", CHECK_OK, auth->issuer, "publishes its signing keys", NULL);
    if (!config->settings.public_url)
        add(checks, "auth", CHECK_WARNING, NULL, "with no public_url, only hosts on this machine can sign in",
            "Set \"public_url\" under \"switchboard\" to the address at which hosts reach `serve`.");
}

static const char *down_fix(const ServerSpec *spec) {
    if (spec->problem)
        return "Correct its entry, or set the variable where Switchboard starts: hosts pass on few of your "
               "shell's.";
    if (spec->url)
        return "Check that it is running, that its URL is the MCP endpoint (often /mcp), and HTTPS_PROXY if "
               "you use one.";
    return "Run its command in a terminal. If it works there, give the program's full path, and the "
           "variables that it needs in \"env\".";
}

static Check *check_backend(GPtrArray *checks, const Status *status, const char *name) {
    size_t count = status_tool_count(status);
    g_autofree char *tools = g_strdup_printf("%zu tool%s", count, count == 1 ? "" : "s");
    g_autofree char *login =
        g_strdup_printf("Run `switchboard mcp login %s`, or correct its \"headers\".", status->spec->id);
    switch (status->state) {
    case STATUS_DISABLED:
        return add(checks, "backend", CHECK_OK, name, "switched off", NULL);
    case STATUS_OTHER_PROJECT:
        return add(checks, "backend", CHECK_OK, name, "belongs to another project, and was not tried", NULL);
    case STATUS_OVERRIDDEN:
        return add(checks, "backend", CHECK_WARNING, name,
                   "is registered, but another server has its name here",
                   "Remove it with `switchboard mcp remove`, and add it under another name.");
    case STATUS_SIGN_IN:
        return add(checks, "backend", CHECK_PROBLEM, name, "needs a sign-in", login);
    case STATUS_STARTING:
        return add(checks, "backend", CHECK_WARNING, name, "has not listed its tools yet",
                   "A first `npx` or `docker` start downloads for minutes: give a longer --wait.");
    default:
        if (status->error || status->state == STATUS_DOWN)
            return add(checks, "backend", CHECK_PROBLEM, name, status->error ? status->error : "is down",
                       down_fix(status->spec));
        if (!count)
            return add(checks, "backend", CHECK_WARNING, name, "offers no tools",
                       "Check its own settings, and \"includeTools\" and \"excludeTools\" in its entry.");
        return add(checks, "backend", CHECK_OK, name, tools, NULL);
    }
}

void check_backends(GPtrArray *checks, const GPtrArray *statuses) {
    if (!statuses->len)
        add(checks, "backend", CHECK_WARNING, NULL, "there are none",
            "Run `switchboard mcp import`, or `switchboard mcp add`.");
    for (guint i = 0; i < statuses->len; i++) {
        const Status *status = statuses->pdata[i];
        const ServerSpec *spec = status->spec;
        g_autofree char *name =
            spec->owner ? g_strdup_printf("%s (%s %s)", spec->id, tier_name(spec->tier), spec->owner)
                        : g_strdup(spec->id);
        Check *check = check_backend(checks, status, name);
        if (check->level != CHECK_OK)
            check->stderr_tail = g_strdup(status->stderr_tail);
    }
}

/* Only if it is about some servers, and all of those have listed. */
static bool matches_no_tool(const GovernanceRule *rule, const GPtrArray *statuses) {
    bool has_server = false;
    for (guint i = 0; i < statuses->len; i++) {
        const Status *status = statuses->pdata[i];
        const Listing *listing = status->server ? status->server->listing : NULL;
        if (status->spec->problem || status->spec->disabled ||
            !governance_rule_matches(rule, status->spec->id, NULL))
            continue;
        if (!listing)
            return false;
        has_server = true;
        for (size_t t = 0; t < listing->count; t++)
            if (governance_rule_matches(rule, status->spec->id, listing->tools[t].name))
                return false;
    }
    return has_server;
}

#define RULE_FIX "Correct the name, or remove the rule."

/* No single server reports a rule that is for several. */
static void check_wide_rules(GPtrArray *checks, const char *section, const GPtrArray *rules,
                             const GPtrArray *statuses) {
    for (guint i = 0; i < rules->len; i++) {
        const GovernanceRule *rule = rules->pdata[i];
        g_autofree char *text = g_strdup_printf("\"%s\" in \"%s\" matches no tool", rule->key, section);
        if (pattern_is_glob(rule->servers[0]) && matches_no_tool(rule, statuses))
            add(checks, "config", CHECK_WARNING, NULL, text, RULE_FIX);
    }
}

void check_rules(GPtrArray *checks, const Config *config, const GPtrArray *statuses) {
    g_autoptr(GPtrArray) specs = g_ptr_array_new();
    for (guint i = 0; i < statuses->len; i++) {
        const Status *status = statuses->pdata[i];
        g_ptr_array_add(specs, status->spec);
        for (char **text = status->server ? status->server->unmatched : NULL; text && *text; text++)
            add(checks, "config", CHECK_WARNING, NULL, *text, RULE_FIX);
        /* The config file's are among its own warnings. */
        if (status->server && status->spec->registration && status->spec->warning)
            add(checks, "config", CHECK_WARNING, status->spec->id, status->spec->warning,
                "Remove it with `switchboard mcp remove`, and add or import it again once that is mended.");
    }
    g_auto(GStrv) serverless = policy_rules_without_server(config, specs);
    for (char **text = serverless; *text; text++)
        add(checks, "config", CHECK_WARNING, NULL, *text, RULE_FIX);
    check_wide_rules(checks, "governance", config->governance.rules, statuses);
    for (guint i = 0; i < config->access.rules->len; i++)
        check_wide_rules(checks, "access", ((const AccessRule *)config->access.rules->pdata[i])->tools,
                         statuses);
}

void check_tools(GPtrArray *checks, Span report) {
    /* First, since only so many findings are shown. It is no warning: nothing is unsafe or broken. */
    g_autofree char *overrides = span_string(span_get(span_get(report, "look_read_only"), "suggestion"));
    if (overrides)
        add(checks, "tools", CHECK_OK, NULL,
            "these tools look read-only, but their servers do not say so, and invoke_read refuses them. Add "
            "to the config those that you know to change nothing",
            overrides);
    guint before = checks->len;
    for (SpanIter it = span_iter(span_get(report, "findings")); span_next(&it);) {
        g_autofree char *id = span_string(span_get(it.value, "tool_id"));
        g_autofree char *message = span_string(span_get(it.value, "message"));
        g_autofree char *suggestion = span_string(span_get(it.value, "suggestion"));
        add(checks, "tools", CHECK_WARNING, id, message, suggestion);
    }
    g_autofree char *outage = span_string(span_get(span_get(report, "llm"), "error"));
    if (outage)
        add(checks, "tools", CHECK_WARNING, "the LLM's review", outage,
            "It is tried again by itself, and the local checks stand until then.");
    if (checks->len == before)
        add(checks, "tools", CHECK_OK, NULL, "no findings", NULL);
}
