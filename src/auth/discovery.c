#include "auth/discovery.h"

#include "base/http_client.h"
#include "base/url.h"
#include "config/team/auth.h"

#include <string.h>

#define REQUEST_SECONDS 10
#define MAX_DOCUMENT_BYTES (1 << 20)
#define MAX_REDIRECTS 3
#define OPENID_DOCUMENT "/.well-known/openid-configuration"
#define OAUTH_DOCUMENT "/.well-known/oauth-authorization-server"

typedef struct {
    const char *issuer;
    Http *http;
    Cancel *cancel;
} Fetcher;

/* `object` is absent unless the reply is a JSON object, in `response`. Redirects are followed here, since the
 * library would follow one to plain HTTP. */
static bool fetch(const Fetcher *self, const char *url, HttpResponse *response, Span *object,
                  GError **error) {
    g_autofree char *place = g_strdup(url);
    for (int i = 0; i == 0 || (place && i <= MAX_REDIRECTS); i++) {
        if (!auth_url_is_safe(self->issuer, place))
            return fail(error, SB_ERROR_FORBIDDEN, "it leads to %.200s, which is not an https:// URL", place);
        HttpRequest request = {.url = place,
                               .headers = NAMES("Accept: application/json"),
                               .deadline = deadline_in(REQUEST_SECONDS),
                               .cancel = self->cancel,
                               .max_body = MAX_DOCUMENT_BYTES};
        if (!http_send(self->http, &request, response, error))
            return false;
        g_autofree char *from = place;
        const char *to = response->status / 100 == 3 ? http_header(response, "location") : NULL;
        place = to ? g_uri_resolve_relative(from, to, G_URI_FLAGS_ENCODED, NULL) : NULL;
    }
    size_t mark = text_bom_size(response->body->str);
    if (response->status != 200 ||
        !span_parse(response->body->str + mark, response->body->len - mark, object, NULL) ||
        span_type(*object) != SPAN_OBJECT)
        *object = (Span){0};
    return true;
}

static char *read_metadata(const Fetcher *self, Span metadata, GError **error) {
    g_autofree char *issuer = span_string(span_get(metadata, "issuer"));
    if (!auth_urls_equal(self->issuer, issuer)) {
        fail(error, SB_ERROR_INVALID, "its metadata gives its issuer as \"%.200s\"; set auth.issuer to that",
             issuer ? issuer : "");
        return NULL;
    }
    char *url = span_string(span_get(metadata, "jwks_uri"));
    if (!url)
        fail(error, SB_ERROR_INVALID, "its metadata has no jwks_uri; set auth.jwks_url");
    return url;
}

static char *find_keys_url(const Fetcher *self, GError **error) {
    g_autoptr(GUri) issuer = url_parse(self->issuer);
    g_autofree char *path = url_trimmed_path(issuer);
    const char *const places[][2] = {
        {path, OPENID_DOCUMENT}, {OAUTH_DOCUMENT, path}, {OPENID_DOCUMENT, path}};
    int status = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(places) - !*path; i++) {
        g_autofree char *place = g_strconcat(places[i][0], places[i][1], NULL);
        g_autofree char *url = url_with_path(issuer, place);
        g_auto(HttpResponse) response = {0};
        Span metadata = {0};
        if (!fetch(self, url, &response, &metadata, error))
            return NULL;
        if (metadata.data)
            return read_metadata(self, metadata, error);
        status = MAX(status, response.status);
    }
    fail(error, SB_ERROR_UNAVAILABLE, "it gives no metadata at " OPENID_DOCUMENT " (HTTP %d)", status);
    return NULL;
}

static double max_age_of(const HttpResponse *response) {
    static const char directive[] = "max-age=";
    const char *header = http_header(response, "cache-control");
    const char *found = header ? strstr(header, directive) : NULL;
    return found ? (double)g_ascii_strtoull(found + strlen(directive), NULL, 10) : -1;
}

bool discovery_fetch_keys(PublishedKeys *self, const char *issuer, const char *jwks_url, Cancel *cancel,
                          GError **error) {
    g_autoptr(Http) http = http_new();
    Fetcher fetcher = {issuer, http, cancel};
    g_autofree char *url = jwks_url ? g_strdup(jwks_url) : find_keys_url(&fetcher, error);
    g_auto(HttpResponse) response = {0};
    Span document = {0};
    if (!url || !fetch(&fetcher, url, &response, &document, error))
        return false;
    if (span_type(span_get(document, "keys")) != SPAN_ARRAY)
        return fail(error, SB_ERROR_UNAVAILABLE, "it gives no set of keys at %.200s (HTTP %d)", url,
                    response.status);
    *self = (PublishedKeys){key_set_new(document), span_dup(document), max_age_of(&response)};
    return true;
}

void published_keys_clear(PublishedKeys *self) {
    g_clear_pointer(&self->keys, key_set_unref);
    g_clear_pointer(&self->document, g_free);
}
