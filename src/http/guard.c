/* Who gets to a route's handler: decided from the headers, before any of the body is kept. */
#include "http/exchange.h"

#include "base/address.h"
#include "base/text.h"

#include <string.h>

/* The host of "name:port", or NULL if the text is anything more than that. */
static char *host_of(const char *authority) {
    bool bracketed = *authority == '[';
    size_t size = strcspn(authority, bracketed ? "]" : ":");
    if (!size || (bracketed && !authority[size]))
        return NULL;
    const char *port = authority + size + bracketed;
    if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")]))
        return NULL;
    return g_ascii_strdown(authority + bracketed, (gssize)size - bracketed);
}

static char *authority_of(const char *url) {
    const char *start = url ? strstr(url, "://") : NULL;
    return start ? g_strndup(start + 3, strcspn(start + 3, "/")) : NULL;
}

static bool is_listed(char *const *list, const char *item) {
    for (; list && *list; list++)
        if (g_str_equal(*list, "*") || g_ascii_strcasecmp(*list, item) == 0)
            return true;
    return false;
}

/* A web page can point a name of its own at us, but neither an address nor a name that the operator gave. */
static bool host_is_ours(const Site *site, const Settings *settings, const char *header) {
    g_autofree char *host = host_of(header);
    if (!host)
        return false;
    if (g_str_equal(host, "127.0.0.1") || address_is_loopback(host) ||
        is_listed(settings->allowed_hosts, host) || is_listed(settings->allowed_hosts, header))
        return true;
    g_autofree char *public_authority = authority_of(settings->public_url);
    g_autofree char *public_host = public_authority ? host_of(public_authority) : NULL;
    return g_strcmp0(host, public_host) == 0 ||
           (!site->loopback &&
            (g_hostname_is_ip_address(host) || g_ascii_strcasecmp(host, g_get_host_name()) == 0));
}

static bool origin_is_ours(const Settings *settings, const char *origin, const char *host_header) {
    g_autofree char *authority = authority_of(origin);
    g_autofree char *host = authority ? host_of(authority) : NULL;
    g_autofree char *public_authority = authority_of(settings->public_url);
    return host && (address_is_loopback(host) || g_strcmp0(authority, host_header) == 0 ||
                    g_strcmp0(authority, public_authority) == 0);
}

/* Lets a page of a listed origin read our replies. False if that has answered the request. */
static bool share_with_origin(WebRequest *request, const char *origin) {
    web_add_header(request, "Access-Control-Allow-Origin", origin);
    web_add_header(request, "Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate");
    web_add_header(request, "Vary", "Origin");
    if (!g_str_equal(request->method, "OPTIONS"))
        return true;
    const char *wanted = web_header(request, "Access-Control-Request-Headers");
    web_add_header(request, "Access-Control-Allow-Methods", "GET, POST, PUT, DELETE");
    if (!text_is_blank(wanted))
        web_add_header(request, "Access-Control-Allow-Headers", wanted);
    web_reply(request, MHD_HTTP_NO_CONTENT, NULL, "", 0);
    return false;
}

static bool check_site(WebRequest *request, const Settings *settings) {
    const char *host = web_header(request, "Host");
    const char *origin = web_header(request, "Origin");
    if (host && !host_is_ours(request->exchange->site, settings, host))
        web_refuse(request, MHD_HTTP_FORBIDDEN, "this Host is not allowed; see switchboard.allowed_hosts");
    else if (origin && is_listed(settings->allowed_origins, origin))
        return share_with_origin(request, origin);
    else if (origin && !origin_is_ours(settings, origin, host))
        web_refuse(request, MHD_HTTP_FORBIDDEN,
                   "this Origin is not allowed; see switchboard.allowed_origins");
    return !request->exchange->replied;
}

/* What the pattern's `*` stands for, or NULL if the path does not match. */
static const char *match_path(const char *pattern, const char *path) {
    size_t fixed = strcspn(pattern, "*");
    return strncmp(pattern, path, fixed) == 0 && (pattern[fixed] || !path[fixed]) ? path + fixed : NULL;
}

static bool find_route(WebExchange *self, const Config *config, const char *path) {
    WebRequest *request = &self->request;
    const char *method = g_str_equal(request->method, "HEAD") ? "GET" : request->method;
    bool admin_is_off = !self->site->admin_token && !config->auth.admin_group;
    bool hidden = admin_is_off && (g_str_equal(path, "/admin") || g_str_has_prefix(path, "/admin/"));
    g_autoptr(GString) allowed = g_string_new(NULL);
    for (const Route *const *table = self->site->tables; *table && !hidden; table++) {
        for (const Route *route = *table; route->path; route++) {
            const char *tail = match_path(route->path, path);
            if (!tail || (route->guard == GUARD_ADMIN && admin_is_off))
                continue;
            if (g_str_equal(route->method, method)) {
                self->route = route;
                request->tail = g_string_chunk_insert(self->strings, tail);
                return true;
            }
            g_string_append_printf(allowed, "%s%s", allowed->len ? ", " : "", route->method);
        }
    }
    if (!allowed->len) {
        web_refuse(request, MHD_HTTP_NOT_FOUND, "there is nothing at this path");
        return false;
    }
    web_add_header(request, "Allow", allowed->str);
    web_refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes %s", allowed->str);
    return false;
}

bool exchange_admit(WebExchange *self, const char *path) {
    g_autoptr(Catalog) catalog = ingest_catalog(self->site->service->ingest);
    const Config *config = catalog->config;
    sign_on_follow(self->site->verifier.sign_on, config);
    if (!check_site(&self->request, &config->settings) || !find_route(self, config, path))
        return false;
    if (self->route->guard == GUARD_ADMIN)
        exchange_admit_admin(self, config);
    else if (self->route->guard == GUARD_CALLER)
        exchange_admit_caller(self, config);
    else if (self->route->guard != GUARD_NONE)
        exchange_admit_page(self, config);
    return !self->replied;
}
