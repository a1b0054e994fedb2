#include "backend/oauth/bearer.h"

#include "base/url.h"

#include <string.h>

#define MAX_REDIRECTS 3

static bool has_header(const GPtrArray *headers, const char *header) {
    for (guint i = 0; i < headers->len; i++)
        if (g_ascii_strncasecmp(headers->pdata[i], header, strcspn(header, ":") + 1) == 0)
            return true;
    return false;
}

/* The protocol's headers win over configured ones of the same name. The strings are borrowed. */
static GPtrArray *merge_headers(const char *const *protocol, char *const *configured) {
    GPtrArray *headers = g_ptr_array_new();
    for (; protocol && *protocol; protocol++)
        g_ptr_array_add(headers, (char *)*protocol);
    for (; *configured; configured++)
        if (!has_header(headers, *configured))
            g_ptr_array_add(headers, *configured);
    g_ptr_array_add(headers, NULL);
    return headers;
}

/* A 307 or 308 says that the request was not handled here, unless the body is the answer to it. The others
 * say no such thing, so they are followed only for a GET. */
static bool asks_to_repeat(const HttpRequest *request, const HttpResponse *response) {
    int status = response->status;
    if (status != 307 && status != 308)
        return status >= 301 && status <= 303 && !request->body && !request->method;
    Span body = {0};
    span_parse(response->body->str, response->body->len, &body, NULL);
    return !span_get(body, "jsonrpc").data || !span_is_given(span_get(body, "id"));
}

/* NULL if it is elsewhere. A server behind a proxy that ends TLS takes itself for http://, and says so when
 * it adds a slash to the path; we stay on HTTPS. One that sends us from HTTP to HTTPS is followed there. */
static char *redirect_target(const char *url, const char *location) {
    g_autoptr(GUri) from = url_parse(url);
    g_autoptr(GUri) to = url_parse(location);
    if (from && to && g_uri_get_port(from) == g_uri_get_port(to) &&
        g_ascii_strcasecmp(g_uri_get_host(from), g_uri_get_host(to)) == 0 &&
        !g_str_equal(g_uri_get_scheme(from), g_uri_get_scheme(to)))
        return g_uri_join(G_URI_FLAGS_ENCODED, "https", g_uri_get_userinfo(from), g_uri_get_host(from),
                          g_uri_get_port(from), g_uri_get_path(to), g_uri_get_query(to), NULL);
    return url_resolve_within(url, location);
}

bool bearer_send(Http *http, const ServerSpec *spec, const char *token, HttpRequest *request,
                 HttpResponse *response, GError **error) {
    const HttpRequest given = *request;
    g_autofree char *bearer = token ? g_strconcat("Authorization: Bearer ", token, NULL) : NULL;
    g_autoptr(GPtrArray) headers = merge_headers(given.headers, spec->headers);
    if (bearer)
        g_ptr_array_insert(headers, 0, bearer);
    request->headers = (const char *const *)headers->pdata;
    request->public_only = spec->public_only;
    request->avoid_idle = true;
    g_autofree char *moved = NULL;
    bool sent = http_send(http, request, response, error);
    for (int i = 0; sent && i < MAX_REDIRECTS && asks_to_repeat(request, response); i++) {
        char *next = redirect_target(request->url, http_header(response, "location"));
        if (!next)
            break;
        g_free(moved);
        request->url = moved = next;
        sent = http_send(http, request, response, error);
    }
    *request = given;
    if (sent && token)
        g_string_replace(response->body, token, "***", 0); /* a refusal may quote it, and is shown */
    return sent;
}
