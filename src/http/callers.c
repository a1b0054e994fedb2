/* Who is calling, from a request's credentials, and how one who may not is refused. */
#include "http/exchange.h"

#include <string.h>

/* NULL if there is no Bearer token. */
static char *bearer_of(const WebRequest *request) {
    static const char scheme[] = "Bearer ";
    const char *header = web_header(request, "Authorization");
    if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0)
        return NULL;
    return g_strstrip(g_strdup(header + strlen(scheme)));
}

static bool verify(WebExchange *self, const Config *config, const char *token, Identity *identity,
                   GError **error) {
    bool verified = identity_verify(identity, self->strings, &self->site->verifier, config, token, error);
    identity->address = self->address;
    return verified;
}

/* `problem` is the standard's word for what is wrong with the token, or NULL. */
static void challenge(WebExchange *self, const Config *config, const char *problem) {
    g_autoptr(GString) text = g_string_new("Bearer realm=\"switchboard\"");
    const AuthSettings *auth = &config->auth;
    if (auth->issuer && problem)
        g_string_append_printf(text, ", error=\"%s\"", problem);
    if (auth->issuer)
        g_string_append_printf(text, ", resource_metadata=\"%s" RESOURCE_METADATA_PATH "/mcp\"",
                               sign_on_base_url(self->site->verifier.sign_on, config));
    if (auth->scopes && *auth->scopes) {
        g_autofree char *scopes = g_strjoinv(" ", auth->scopes);
        g_string_append_printf(text, ", scope=\"%s\"", scopes);
    }
    web_add_header(&self->request, "WWW-Authenticate", text->str);
}

/* A token that could not be checked is not called wrong, or its host would throw it away. */
static void refuse(WebExchange *self, const Config *config, const char *token, const GError *error) {
    if (error_is(error, SB_ERROR_UNAUTHORIZED))
        challenge(self, config, token ? "invalid_token" : NULL);
    else if (error_is(error, SB_ERROR_FORBIDDEN) && token_is_providers(config, token))
        challenge(self, config, "insufficient_scope");
    if (error_is(error, SB_ERROR_UNAVAILABLE))
        web_refuse(&self->request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error->message);
    else
        web_fail(&self->request, error);
}

/* A proxy or a tunnel on this machine connects over loopback, for callers who may be anywhere. */
static bool came_through_proxy(const WebRequest *request) {
    for (const char *const *name =
             NAMES("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via");
         *name; name++)
        if (web_header(request, *name))
            return true;
    return false;
}

/* A config file that is saved half written must not open a company's server, so `auth` is never forgotten. */
static bool admit_anonymous(WebExchange *self, const Config *config, GError **error) {
    Site *site = self->site;
    bool signs_on = sign_on_follow(site->verifier.sign_on, config);
    self->request.identity.address = self->address;
    if (config->auth.issuer)
        return fail(error, SB_ERROR_UNAUTHORIZED, "sign in at %s, or send `Authorization: Bearer TOKEN`",
                    config->auth.issuer);
    return (site->loopback && !came_through_proxy(&self->request) && !signs_on &&
            !token_cache_ever_created(site->verifier.tokens)) ||
           fail(error, SB_ERROR_UNAUTHORIZED,
                "send `Authorization: Bearer TOKEN`; `switchboard token create` makes a token");
}

void web_add_retry_after(WebRequest *self) {
    g_autoptr(Catalog) catalog = ingest_catalog(self->service->ingest);
    g_autofree char *seconds = g_strdup_printf("%d", quota_retry_seconds(&catalog->config->settings));
    web_add_header(self, "Retry-After", seconds);
}

void exchange_admit_caller(WebExchange *self, const Config *config) {
    WebRequest *request = &self->request;
    g_autofree char *token = bearer_of(request);
    g_autoptr(GError) error = NULL;
    if (token ? !verify(self, config, token, &request->identity, &error)
              : !admit_anonymous(self, config, &error)) {
        refuse(self, config, token, error);
        return;
    }
    /* /mcp charges each request in its body, and so never refuses a cancellation or an answer. */
    if (!g_str_equal(self->route->path, "/mcp") &&
        !request_table_take_share(self->site->requests, &self->share, &request->identity, false, &error)) {
        web_add_retry_after(request);
        web_refuse(request, MHD_HTTP_TOO_MANY_REQUESTS, "%s", error->message);
    }
}

/* The dashboard's form sends whatever was typed into it as X-Admin-Token. */
static char *admin_credential(const WebRequest *request) {
    const char *header = web_header(request, "X-Admin-Token");
    return header ? g_strdup(header) : bearer_of(request);
}

bool web_is_admin(const WebRequest *self) {
    WebExchange *exchange = self->exchange;
    exchange->request.admin.address = exchange->address;
    const char *shared = exchange->site->admin_token;
    g_autofree char *bearer = bearer_of(self);
    if (secret_equal(shared, web_header(self, "X-Admin-Token")) || secret_equal(shared, bearer))
        return true;
    g_autoptr(Catalog) catalog = ingest_catalog(self->service->ingest);
    const Config *config = catalog->config;
    g_autofree char *token = admin_credential(self);
    Identity identity = {0};
    if (!config->auth.admin_group || !token || !verify(exchange, config, token, &identity, NULL) ||
        !identity_is_admin(&identity, config))
        return false;
    exchange->request.admin = identity;
    return true;
}

void exchange_admit_admin(WebExchange *self, const Config *config) {
    WebRequest *request = &self->request;
    request->admin.address = self->address;
    if (secret_equal(self->site->admin_token, web_header(request, "X-Admin-Token")))
        return;
    g_autofree char *token = admin_credential(request);
    g_autoptr(GError) error = NULL;
    if (!config->auth.admin_group)
        web_refuse(request, MHD_HTTP_UNAUTHORIZED, "the X-Admin-Token header is missing or wrong");
    else if (token ? !verify(self, config, token, &request->admin, &error)
                   : !admit_anonymous(self, config, &error))
        refuse(self, config, token, error);
    else if (!identity_is_admin(&request->admin, config))
        web_refuse(request, MHD_HTTP_FORBIDDEN, "this needs the own token of a member of auth.admin_group");
}

AdminKeys web_admin_keys(const WebRequest *self, const Config *config) {
    const Site *site = self->exchange->site;
    return (AdminKeys){site->service->store, &site->verifier, config, site->admin_token};
}

/* Sets `is_admin`. A link's key says nothing against a proxy that sends the admin token beside it. */
static bool check_page_key(WebExchange *self, const Config *config, GError **error) {
    WebRequest *request = &self->request;
    const char *key = web_header(request, "X-Dashboard-Key");
    if (!dashboard_key_is_admins(key)) {
        request->is_admin = web_is_admin(request);
        return request->is_admin || dashboard_key_check(request->service->store, key, error);
    }
    AdminKeys keys = web_admin_keys(request, config);
    request->is_admin = dashboard_admin_key_check(&keys, key, &request->admin, self->strings, error);
    return request->is_admin;
}

/* A proxy may add the admin token to whatever a browser sends, also for a page of another site or port. Such
 * a page cannot send JSON unless the browser has first asked us, and a browser says whose request it is. */
static bool is_from_own_page(const WebRequest *request) {
    const char *site = web_header(request, "Sec-Fetch-Site");
    const char *type = web_header(request, "Content-Type");
    return (!site || g_str_equal(site, "same-origin")) &&
           (!g_str_equal(request->method, "POST") || (type && g_str_has_prefix(type, "application/json")));
}

void exchange_admit_page(WebExchange *self, const Config *config) {
    WebRequest *request = &self->request;
    web_add_header(request, "Cache-Control", "no-store");
    g_autoptr(GError) error = NULL;
    bool needs_admin = self->route->guard == GUARD_PAGE_ADMIN;
    if (!check_page_key(self, config, &error))
        web_fail(request, error);
    else if (needs_admin && !request->is_admin)
        web_refuse(request, MHD_HTTP_FORBIDDEN, "a link only reads; sign in as an admin for this");
    else if (needs_admin && !is_from_own_page(request))
        web_refuse(request, MHD_HTTP_FORBIDDEN,
                   "this is taken only from the dashboard's own page, as application/json");
    request->admin.address = self->address;
}
