#include "config/entry_remote.h"

#include <string.h>

#define URL_KEYS NAMES("httpUrl", "url", "serverUrl", "uri")

bool entry_has_url(const EntryReader *r) {
    g_autofree char *url =
        span_string(span_get(r->transport, entry_key(r->transport, URL_KEYS, SPAN_STRING)));
    return !text_is_blank(url);
}

/* Takes `value`. */
static void add_header(EntryReader *r, GPtrArray *headers, const char *name, char *value) {
    if (!text_is_http_token(name))
        document_fail(r->document, r->transport, "a name in \"headers\" is not a valid header name");
    if (strpbrk(g_strstrip(value), "\r\n"))
        entry_problem(r, "a header's value holds a line break");
    g_ptr_array_add(headers, g_strconcat(name, ": ", value, NULL));
    g_free(value);
}

/* Codex has no variables in text, and names them instead. It leaves out a header whose variable is unset. */
static void add_headers_from_environment(EntryReader *r, GPtrArray *headers) {
    for (SpanIter it = span_iter(document_map(r->document, r->transport, "env_http_headers"));
         span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        g_autofree char *variable = document_scalar(r->document, it.value, "env_http_headers");
        if (text_is_blank(g_getenv(variable)))
            g_ptr_array_add(r->variables.missing, g_steal_pointer(&variable));
        else
            add_header(r, headers, name, g_strdup(g_getenv(variable)));
    }
    g_autofree char *bearer = document_string(r->document, r->transport, "bearer_token_env_var");
    if (!bearer)
        return;
    g_autofree char *problem = g_strdup_printf("the variable %s is not set", bearer);
    if (text_is_blank(g_getenv(bearer)))
        entry_problem(r, problem);
    else
        add_header(r, headers, "Authorization", g_strconcat("Bearer ", g_getenv(bearer), NULL));
}

static void read_headers(EntryReader *r) {
    GPtrArray *headers = g_ptr_array_new();
    const char *key = entry_key(r->transport, NAMES("headers", "http_headers"), SPAN_OBJECT);
    for (SpanIter it = span_iter(document_map(r->document, r->transport, key)); span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        add_header(r, headers, name,
                   entry_expand(r, document_scalar(r->document, it.value, key), UNSET_FAILS));
    }
    add_headers_from_environment(r, headers);
    r->spec->headers = list_finish(headers);
}

/* The first of these members that is present, as a list or as one string, joined by spaces. */
static char *read_words(EntryReader *r, Span object, const char *const *keys) {
    for (; *keys; keys++) {
        char *text = span_string(span_get(object, *keys));
        g_auto(GStrv) words = text ? NULL : document_list(r->document, object, *keys);
        if (text || words)
            return entry_expand(r, text ? text : g_strjoinv(" ", words), UNSET_FAILS);
    }
    return NULL;
}

static Span oauth_section(const EntryReader *r) {
    return r->app->keeps_tokens
               ? (Span){0}
               : span_get(r->entry, entry_key(r->entry, NAMES("oauth", "auth"), SPAN_OBJECT));
}

static void read_oauth(EntryReader *r) {
    OAuthSettings *oauth = &r->spec->oauth;
    Span section = oauth_section(r);
    oauth->off = span_is_false(span_get(r->entry, "oauth"));
    oauth->client_id = entry_text(r, section, NAMES("clientId", "CLIENT_ID", "client_id"));
    oauth->client_secret = entry_text(r, section, NAMES("clientSecret", "CLIENT_SECRET", "client_secret"));
    oauth->client_metadata_url = entry_text(r, section, NAMES("clientMetadataUrl"));
    oauth->callback_port = (int)document_number(r->document, section, "callbackPort", 0, 1, 65535);
    oauth->redirect_uri = entry_text(r, section, NAMES("redirectUri", "redirect_uri"));
    oauth->metadata_url = entry_text(r, section, NAMES("authServerMetadataUrl"));
    oauth->authorization_url = entry_text(r, section, NAMES("authorizationUrl"));
    oauth->token_url = entry_text(r, section, NAMES("tokenUrl"));
    oauth->issuer = entry_text(r, section, NAMES("issuer"));
    oauth->audience = read_words(r, section, NAMES("audiences", "audience"));
    oauth->resource = entry_text(r, section, NAMES("resource"));
    oauth->scope = read_words(r, section, NAMES("scopes", "scope"));

    /* Copilot and Codex keep these beside the URL. */
    if (!oauth->client_id)
        oauth->client_id = entry_text(r, r->entry, NAMES("oauthClientId"));
    if (!oauth->scope)
        oauth->scope = read_words(r, r->entry, NAMES("oauthScopes", "scopes"));
    if (!oauth->resource)
        oauth->resource = entry_text(r, r->entry, NAMES("oauth_resource"));
}

static void warn_of_other_credentials(EntryReader *r) {
    Span provider = span_get(r->entry, "authProviderType");
    if (span_get(r->entry, "headersHelper").data)
        g_ptr_array_add(r->warnings, g_strdup("\"headersHelper\" is not run; give \"headers\" instead"));
    if (span_is_given(provider) && !span_is_string(provider, "dynamic_discovery"))
        g_ptr_array_add(
            r->warnings,
            g_strdup("\"authProviderType\" is not honoured; give \"headers\" or \"oauth\" instead"));
}

void entry_read_remote(EntryReader *r, const char *type) {
    ServerSpec *spec = r->spec;
    spec->url = g_strstrip(entry_text(r, r->transport, URL_KEYS));
    spec->transport = g_strcmp0(type, "sse") == 0 ? TRANSPORT_SSE : TRANSPORT_HTTP;
    g_autoptr(GUri) uri = g_uri_parse(spec->url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL);
    if (!uri || !list_has((char **)NAMES("http", "https"), g_uri_get_scheme(uri)) ||
        text_is_blank(g_uri_get_host(uri)))
        entry_problem(r, "its \"url\" is not an http:// or https:// address");
    read_headers(r);
    read_oauth(r);
    warn_of_other_credentials(r);
}

const char *entry_keyed_client(const EntryReader *r) {
    /* Only under these two names: under the others, stored sign-ins are keyed without it. */
    Span oauth = oauth_section(r);
    return span_get(oauth, "clientId").data || span_get(oauth, "CLIENT_ID").data ? r->spec->oauth.client_id
                                                                                 : NULL;
}
