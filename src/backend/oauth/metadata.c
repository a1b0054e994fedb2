#include "backend/oauth/metadata.h"

#include "backend/oauth/bearer.h"
#include "backend/oauth/challenge.h"
#include "backend/oauth/requests.h"
#include "base/address.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "base/url.h"

#include <string.h>

#define MAX_REDIRECTS 3
#define RESOURCE_DOCUMENT "/.well-known/oauth-protected-resource"
#define PKCE_METHODS "code_challenge_methods_supported"
#define OAUTH_DOCUMENT "/.well-known/oauth-authorization-server"
#define OPENID_DOCUMENT "/.well-known/openid-configuration"

typedef struct {
    OAuthMetadata *found;
    const ServerSpec *spec;
    const char *bound_issuer;
    GUri *backend;
    bool challenged; /* it answered 401 */
    char *document_url;
} Search;

static bool skip_body(const HttpResponse *response G_GNUC_UNUSED, const char *data G_GNUC_UNUSED,
                      size_t size G_GNUC_UNUSED, void *user G_GNUC_UNUSED) {
    return false;
}

/* Knocks with no token, as each transport would, to hear the challenge. */
static bool knock(Search *self, GError **error) {
    static const char list[] = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/list\"}";
    g_autoptr(Http) http = http_new();
    g_auto(HttpResponse) response = {0};
    for (int posting = 1; posting >= 0 && !self->challenged; posting--) {
        HttpRequest request = {.url = self->spec->url,
                               .headers = NAMES("Accept: application/json, text/event-stream",
                                                posting ? "Content-Type: application/json" : NULL),
                               .body = posting ? list : NULL,
                               .body_size = strlen(list),
                               .deadline = deadline_in(posting ? OAUTH_SECONDS : 2),
                               .classify_peer = true,
                               .on_data = skip_body};
        if (!bearer_send(http, self->spec, NULL, &request, &response, posting ? error : NULL))
            return !posting;
        self->challenged = response.status == 401;
        if (posting)
            self->found->guarded =
                self->spec->public_only ||
                !(response.from_private_address || address_is_loopback(g_uri_get_host(self->backend)));
    }
    const char *challenge = http_header(&response, "www-authenticate");
    self->document_url = challenge_get(challenge, "resource_metadata");
    self->found->scope = challenge_get(challenge, "scope");
    return true;
}

/* Leaves `*document` NULL if there is none at that URL. */
static bool fetch(const Search *self, const char *url, char **document, GError **error) {
    g_autofree char *place = g_strdup(url);
    g_auto(HttpResponse) response = {0};
    for (int i = 0; place && i <= MAX_REDIRECTS; i++) {
        HttpRequest request = {.url = place, .headers = NAMES("Accept: application/json")};
        if (!oauth_send(self->spec, self->found->guarded, request, &response, error))
            return false;
        g_autofree char *from = place;
        const char *to = response.status / 100 == 3 ? http_header(&response, "location") : NULL;
        place = to ? g_uri_resolve_relative(from, to, G_URI_FLAGS_ENCODED, NULL) : NULL;
    }
    if (response.status >= 500 || response.status == 429)
        return fail(error, SB_ERROR_UNAVAILABLE, "HTTP %d for its sign-in metadata", response.status);
    *document = response.status == 200 ? span_dup(oauth_body(&response)) : NULL;
    return true;
}

/* Tries `prefix` and `suffix` as a path on the origin of `uri`, unless a document has been found. */
static bool try_path(const Search *self, GUri *uri, const char *prefix, const char *suffix, char **document,
                     GError **error) {
    g_autofree char *path = g_strconcat(prefix, suffix, NULL);
    g_autofree char *url = url_with_path(uri, path);
    return *document || fetch(self, url, document, error);
}

static bool find_resource_document(const Search *self, char **document, GError **error) {
    g_autofree char *path = url_trimmed_path(self->backend);
    return (!self->document_url || fetch(self, self->document_url, document, error)) &&
           try_path(self, self->backend, RESOURCE_DOCUMENT, path, document, error) &&
           (!*path || try_path(self, self->backend, RESOURCE_DOCUMENT, "", document, error));
}

/* Else a backend could have us fetch, and hand it, a token that is meant for another. */
static bool is_own_resource(const Search *self, const char *resource) {
    g_autoptr(GUri) uri = url_parse(resource);
    if (!url_same_origin(uri, self->backend))
        return false;
    g_autofree char *prefix = url_trimmed_path(uri);
    const char *path = g_uri_get_path(self->backend);
    return g_str_has_prefix(path, prefix) && strchr("/", path[strlen(prefix)]);
}

static char *join_strings(Span list) {
    g_autoptr(GString) all = g_string_new(NULL);
    for (SpanIter it = span_iter(list); span_next(&it);) {
        g_autofree char *item = span_string(it.value);
        g_string_append_printf(all, " %s", item ? item : "");
    }
    return scopes_join(all->str, NULL);
}

/* The official TypeScript client forgives a slash at the end of the `named` one. We also do where it is all
 * of the other's path, since the two are then one URL. */
static bool is_same_issuer(const char *named, const char *published) {
    if (!named || !published)
        return false;
    g_autoptr(GUri) uri = url_parse(named);
    g_autofree char *longer = g_strconcat(published, "/", NULL);
    g_autofree char *root = uri && !*g_uri_get_path(uri) ? g_strconcat(named, "/", NULL) : NULL;
    return g_str_equal(named, published) || g_str_equal(named, longer) || g_strcmp0(root, published) == 0;
}

/* The first, unless the one that we are bound to is among them. */
static char *choose_issuer(const Search *self, Span servers) {
    g_autofree char *first = NULL;
    for (SpanIter it = span_iter(servers); span_next(&it);) {
        g_autofree char *named = span_string(it.value);
        if (is_same_issuer(named, self->bound_issuer))
            return g_steal_pointer(&named);
        if (!first)
            first = g_steal_pointer(&named);
    }
    return g_steal_pointer(&first);
}

static bool read_resource_document(Search *self, Span document, GError **error) {
    OAuthMetadata *found = self->found;
    found->resource = span_string(span_get(document, "resource"));
    if (!self->spec->oauth.resource && !is_own_resource(self, found->resource))
        return fail(error, SB_ERROR_FORBIDDEN, "its sign-in metadata is for another resource than its URL");
    found->issuer = choose_issuer(self, span_get(document, "authorization_servers"));
    if (!found->scope)
        found->scope = join_strings(span_get(document, "scopes_supported"));
    return true;
}

static bool find_metadata(Search *self, GError **error) {
    OAuthMetadata *found = self->found;
    g_autoptr(GUri) issuer = url_parse(found->issuer);
    if (!issuer)
        return fail(error, SB_ERROR_FAILED, "it names a malformed URL as its authorization server");
    g_autofree char *path = url_trimmed_path(issuer);
    return try_path(self, issuer, OAUTH_DOCUMENT, path, &found->metadata, error) &&
           try_path(self, issuer, OPENID_DOCUMENT, path, &found->metadata, error) &&
           (!*path || try_path(self, issuer, path, OPENID_DOCUMENT, &found->metadata, error));
}

/* What revision 2025-03-26 assumes of a server that publishes nothing. */
static char *default_metadata(const char *origin) {
    static const char *const paths[][2] = {{"issuer", ""},
                                           {"authorization_endpoint", "/authorize"},
                                           {"token_endpoint", "/token"},
                                           {"registration_endpoint", "/register"}};
    GString *out = g_string_new("{");
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *url = g_strconcat(origin, paths[i][1], NULL);
        write_string(out, paths[i][0], url);
    }
    write_object_end(out);
    return g_string_free(out, FALSE);
}

/* With no authorization server named, it is the backend's own origin. */
static bool find_own_metadata(Search *self, GError **error) {
    OAuthMetadata *found = self->found;
    found->issuer = url_with_path(self->backend, "");
    if (!find_metadata(self, error))
        return false;
    found->published |= found->metadata != NULL;
    if (!found->metadata && !self->challenged)
        return fail(error, SB_ERROR_FAILED, "it does not ask for a sign-in");
    if (!found->metadata)
        found->metadata = default_metadata(found->issuer);
    return true;
}

/* Fails unless the metadata is the expected issuer's, and takes its spelling, which `iss` will have. */
static bool adopt_issuer(OAuthMetadata *found, const char *expected, GError **error) {
    if (!found->metadata)
        return fail(error, SB_ERROR_FAILED, "its authorization server publishes no metadata");
    g_autofree char *published = span_string(oauth_metadata_get(found, "issuer"));
    if (!published || (expected && !is_same_issuer(expected, published)))
        return fail(
            error, SB_ERROR_FORBIDDEN,
            "its authorization server's metadata names another issuer; if you trust that server, give "
            "its metadata's URL as \"oauth\": {\"authServerMetadataUrl\": ...}");
    g_free(found->issuer);
    found->issuer = g_steal_pointer(&published);
    return true;
}

static bool discover(Search *self, GError **error) {
    OAuthMetadata *found = self->found;
    const char *bound = self->bound_issuer;
    g_autofree char *origin = url_with_path(self->backend, "");
    if (!found->issuer && bound && !is_same_issuer(origin, bound))
        found->issuer = g_strdup(bound);
    if (found->issuer && bound && !is_same_issuer(found->issuer, bound)) {
        g_autofree char *named = text_printable(found->issuer);
        return fail(error, SB_ERROR_FORBIDDEN,
                    "it names %s as its issuer, but its client belongs to %s; if it has really moved, set "
                    "\"oauth\": {\"issuer\": ...}",
                    named, bound);
    }
    return (found->issuer ? find_metadata(self, error) : find_own_metadata(self, error)) &&
           adopt_issuer(found, found->issuer, error);
}

/* The entry's settings come before whatever the backend names. */
static bool find_authority(Search *self, GError **error) {
    OAuthMetadata *found = self->found;
    const OAuthSettings *settings = &self->spec->oauth;
    if (settings->metadata_url) {
        found->guarded = self->spec->public_only;
        return fetch(self, settings->metadata_url, &found->metadata, error) &&
               adopt_issuer(found, settings->issuer, error);
    }
    if (!settings->client_id || !settings->authorization_url || !settings->token_url)
        return discover(self, error);
    /* Gemini CLI, whose settings these are, sends the secret in the form. */
    found->metadata = g_strdup("{\"token_endpoint_auth_methods_supported\":[\"client_secret_post\"]}");
    g_free(found->issuer);
    found->issuer = g_strdup(settings->issuer ? settings->issuer : settings->token_url);
    found->issuer_unknown = !settings->issuer;
    return true;
}

static void apply_settings(OAuthMetadata *found, const OAuthSettings *settings) {
    GString *out = g_string_new("{");
    write_members(out, span_of(found->metadata), NULL);
    write_string(out, "authorization_endpoint", settings->authorization_url); /* the last of a name counts */
    write_string(out, "token_endpoint", settings->token_url);
    write_object_end(out);
    g_free(found->metadata);
    found->metadata = g_string_free(out, FALSE);
    if (settings->resource) {
        g_free(found->resource);
        found->resource = *settings->resource ? g_strdup(settings->resource) : NULL;
    }
}

static bool check_metadata(const Search *self, GError **error) {
    const OAuthMetadata *found = self->found;
    /* Entra has S256 and lists no methods, so like the official clients we go ahead without a list. */
    if (span_is_given(oauth_metadata_get(found, PKCE_METHODS)) &&
        !oauth_metadata_lists(found, PKCE_METHODS, "S256"))
        return fail(error, SB_ERROR_FORBIDDEN, "its authorization server does not offer PKCE with S256");
    for (const char *const *key = NAMES("authorization_endpoint", "token_endpoint"); *key; key++) {
        g_autofree char *url = span_string(oauth_metadata_get(found, *key));
        if (!oauth_check_url(self->spec, found->guarded, url, error))
            return false;
    }
    return true;
}

static bool search(Search *self, GError **error) {
    g_autofree char *document = NULL;
    if (!knock(self, error) || !find_resource_document(self, &document, error))
        return false;
    self->found->published = document || self->document_url;
    if (!document)
        self->found->resource = url_with_path(self->backend, g_uri_get_path(self->backend));
    else if (!read_resource_document(self, span_of(document), error))
        return false;
    if (!find_authority(self, error))
        return false;
    apply_settings(self->found, &self->spec->oauth);
    return check_metadata(self, error);
}

bool oauth_metadata_find(OAuthMetadata *self, const ServerSpec *spec, const char *bound_issuer,
                         GError **error) {
    g_autoptr(GUri) backend = url_parse(spec->url);
    Search state = {self, spec, bound_issuer, backend, false, NULL};
    bool found = search(&state, error);
    g_free(state.document_url);
    return found;
}

bool oauth_metadata_is_published(const ServerSpec *spec) {
    g_auto(OAuthMetadata) authority = {0};
    if (spec->oauth.off)
        return false;
    oauth_metadata_find(&authority, spec, spec->oauth.issuer, NULL);
    return authority.published || spec->oauth.metadata_url || spec->oauth.token_url;
}

Span oauth_metadata_get(const OAuthMetadata *self, const char *key) {
    return span_get(span_of(self->metadata), key);
}

bool oauth_metadata_lists(const OAuthMetadata *self, const char *key, const char *item) {
    for (SpanIter it = span_iter(oauth_metadata_get(self, key)); span_next(&it);)
        if (span_is_string(it.value, item))
            return true;
    return false;
}

void oauth_metadata_clear(OAuthMetadata *self) {
    g_free(self->resource);
    g_free(self->scope);
    g_free(self->issuer);
    g_free(self->metadata);
}
