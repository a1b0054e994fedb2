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

/* These two statuses say that the request was not handled here, unless the body is the answer to it. */
static bool asks_to_repeat(const HttpResponse *response) {
    Span body = {0};
    if (response->status != 307 && response->status != 308)
        return false;
    span_parse(response->body->str, response->body->len, &body, NULL);
    return !span_get(body, "jsonrpc").data || !span_is_given(span_get(body, "id"));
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
    for (int i = 0; sent && i < MAX_REDIRECTS && asks_to_repeat(response); i++) {
        char *next = url_resolve_within(request->url, http_header(response, "location"));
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
