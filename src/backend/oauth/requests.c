#include "backend/oauth/requests.h"

#include "base/address.h"
#include "base/text.h"
#include "base/url.h"

#include <string.h>

#define MAX_BODY (1 << 20)
#define MAX_REASON_CHARS 200
#define EARLY_SECONDS 60 /* before a token expires, or at four fifths of a short life */
#define MAX_LIFE_SECONDS 1e9

/* `pin` says whether to connect only to a public address that has been checked. */
static bool check_url(const ServerSpec *spec, bool guarded, const char *url, bool *pin, GError **error) {
    g_autoptr(GUri) backend = url_parse(spec->url);
    g_autoptr(GUri) uri = url_parse(url);
    /* Parsers disagree on where the host starts in such a URL. */
    if (!uri || g_uri_get_userinfo(uri) || strpbrk(url, "\\ \t\r\n"))
        return fail(error, SB_ERROR_FAILED, "it names a malformed URL for signing in");
    const char *host = g_uri_get_host(uri);
    /* What the entry itself names is not the backend's choice. */
    if (g_strcmp0(url, spec->oauth.token_url) == 0 || g_strcmp0(url, spec->oauth.authorization_url) == 0)
        guarded = spec->public_only;
    bool own = url_same_origin(backend, uri);
    bool both_here = address_is_loopback(host) && address_is_loopback(g_uri_get_host(backend));
    if (!g_str_equal(g_uri_get_scheme(uri), "https") && (guarded || !(own || both_here)))
        return fail(error, SB_ERROR_FORBIDDEN, "it names a URL on %s for signing in that is not HTTPS", host);
    *pin = spec->public_only;
    if (!guarded || own)
        return true;
    g_autoptr(GError) cause = NULL;
    g_autofree char *address = address_resolve_public(host, &cause);
    if (error_is(cause, SB_ERROR_FORBIDDEN))
        return fail(error, SB_ERROR_FORBIDDEN,
                    "it is a remote server, but names a loopback or private address (%s) for signing in",
                    host);
    /* Behind a proxy, names may not resolve here at all. The certificate then vouches for the name. */
    *pin |= address != NULL;
    return true;
}

bool oauth_check_url(const ServerSpec *spec, bool guarded, const char *url, GError **error) {
    bool pin = false;
    return check_url(spec, guarded, url, &pin, error);
}

bool oauth_send(const ServerSpec *spec, bool guarded, HttpRequest request, HttpResponse *response,
                GError **error) {
    request.deadline = deadline_in(OAUTH_SECONDS);
    request.max_body = MAX_BODY;
    g_autoptr(Http) http = http_new();
    return check_url(spec, guarded, request.url, &request.public_only, error) &&
           http_send(http, &request, response, error);
}

Span oauth_body(const HttpResponse *response) {
    const GString *text = response->body;
    size_t bom = text_bom_size(text->str);
    Span body = {0};
    bool parsed = span_parse(text->str + bom, text->len - bom, &body, NULL);
    return parsed && span_type(body) == SPAN_OBJECT ? body : (Span){0};
}

char *oauth_describe_refusal(const HttpResponse *response, const char *const *secrets) {
    g_autofree char *code = span_string(span_get(oauth_body(response), "error"));
    g_autofree char *detail = span_string(span_get(oauth_body(response), "error_description"));
    if (!code)
        return g_strdup_printf("HTTP %d", response->status);
    g_autoptr(GString) text = g_string_new(code);
    if (detail)
        g_string_append_printf(text, ": %s", detail);
    for (; secrets && *secrets; secrets++)
        if (**secrets)
            g_string_replace(text, *secrets, "***", 0);
    return text_flatten(text->str, MAX_REASON_CHARS);
}

/* Adds the client to the form, or gives the header that names it. */
static char *authenticate(const Grant *grant, const char *secret, GString *form) {
    if (secret && g_strcmp0(grant->auth_method, "client_secret_basic") == 0) {
        g_autoptr(GString) pair = g_string_new(NULL);
        g_string_append_uri_escaped(pair, grant->client_id, NULL, FALSE);
        g_string_append_uri_escaped(g_string_append_c(pair, ':'), secret, NULL, FALSE);
        g_autofree char *encoded = g_base64_encode((const guchar *)pair->str, pair->len);
        return g_strconcat("Authorization: Basic ", encoded, NULL);
    }
    form_add(form, "client_id", grant->client_id);
    form_add(form, "client_secret", g_strcmp0(grant->auth_method, "none") == 0 ? NULL : secret);
    return NULL;
}

static bool take_tokens(Grant *grant, Span body) {
    g_autofree char *access = span_string(span_get(body, "access_token"));
    g_autofree char *refresh = span_string(span_get(body, "refresh_token"));
    if (text_is_blank(access) || strpbrk(access, "\r\n"))
        return false;
    g_free(grant->access_token);
    grant->access_token = g_steal_pointer(&access);
    if (!text_is_blank(refresh)) {
        g_free(grant->refresh_token);
        grant->refresh_token = g_steal_pointer(&refresh);
    }
    g_autofree char *quoted = span_string(span_get(body, "expires_in"));
    double life = quoted ? g_ascii_strtod(quoted, NULL) : span_number(span_get(body, "expires_in"), 0);
    grant->due =
        life > 0 && life < MAX_LIFE_SECONDS ? time_from_now(MAX(life - EARLY_SECONDS, life * 0.8)) : 0;
    return true;
}

/* Some servers refuse with a 200, and an overloaded one may send an `error` too. */
static bool is_refusal(const HttpResponse *response) {
    Span code = span_get(oauth_body(response), "error");
    int status = response->status;
    return (status == 400 || status == 401 || (code.data && (status == 200 || status == 403))) &&
           !span_is_string(code, "temporarily_unavailable") && !span_is_string(code, "server_error");
}

bool oauth_fetch_tokens(const ServerSpec *spec, Grant *grant, const char *code, GError **error) {
    bool configured = g_strcmp0(grant->client_id, spec->oauth.client_id) == 0;
    const char *secret = configured ? spec->oauth.client_secret : grant->client_secret;
    g_autoptr(GString) form = g_string_new(NULL);
    form_add(form, "grant_type", code ? "authorization_code" : "refresh_token");
    form_add(form, code ? "code" : "refresh_token", code ? code : grant->refresh_token);
    form_add(form, "code_verifier", code ? grant->verifier : NULL);
    form_add(form, "redirect_uri", code ? grant->redirect_uri : NULL);
    form_add(form, "resource", grant->resource);
    form_add(form, "audience", spec->oauth.audience);
    g_autofree char *basic = authenticate(grant, secret, form);

    /* It cannot be cancelled: the reply may hold the only copy of a rotated refresh token. */
    HttpRequest request = {.url = grant->token_endpoint,
                           .headers = NAMES("Content-Type: application/x-www-form-urlencoded",
                                            "Accept: application/json", basic),
                           .body = form->str,
                           .body_size = form->len};
    g_auto(HttpResponse) response = {0};
    if (!oauth_send(spec, grant->guarded, request, &response, error))
        return false;
    if (response.status / 100 == 2 && take_tokens(grant, oauth_body(&response)))
        return true;
    g_autofree char *reason =
        oauth_describe_refusal(&response, NAMES(code ? code : grant->refresh_token, secret));
    if (!is_refusal(&response))
        return fail(error, SB_ERROR_UNAVAILABLE, "the authorization server gave no token (%s)", reason);
    if (span_is_string(span_get(oauth_body(&response), "error"), "invalid_grant"))
        g_clear_pointer(&grant->refresh_token, g_free);
    return fail(error, SB_ERROR_UNAUTHORIZED, "the authorization server refused (%s)", reason);
}
