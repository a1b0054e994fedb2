#include "config/team/auth.h"

#include "base/address.h"
#include "base/json/writer.h"
#include "base/url.h"

#include <string.h>

static bool is_on_loopback(const char *url) {
    g_autoptr(GUri) uri = url_parse(url);
    return uri && address_is_loopback(g_uri_get_host(uri));
}

bool auth_url_is_safe(const char *issuer, const char *url) {
    g_autoptr(GUri) uri = url_parse(url);
    return uri && !g_uri_get_userinfo(uri) &&
           (g_str_equal(g_uri_get_scheme(uri), "https") || (is_on_loopback(url) && is_on_loopback(issuer)));
}

bool auth_urls_equal(const char *url, const char *other) {
    size_t size = strlen(url) - g_str_has_suffix(url, "/");
    return other && strncmp(url, other, size) == 0 && (!other[size] || g_str_equal(other + size, "/"));
}

static char *read_text(Document *document, Span section, const char *key, const Variables *variables,
                       const char *fallback) {
    g_autofree char *written = document_string(document, section, key);
    if (!written)
        return g_strdup(fallback);
    g_autoptr(GError) error = NULL;
    char *text = variables_expand(variables, written, &error);
    if (!text)
        document_fail(document, span_get(section, key), "%s", error->message);
    else if (!*g_strstrip(text))
        document_fail(document, span_get(section, key), "\"%s\" is empty", key);
    return text;
}

/* They are quoted in a header, and joined with spaces. */
static GStrv read_scopes(Document *document, Span section, const char *key) {
    GStrv scopes = document_list(document, section, key);
    for (char **scope = scopes; scope && *scope; scope++) {
        const char *end = *scope;
        while (g_ascii_isgraph(*end) && !strchr("\"\\", *end))
            end++;
        if (*end || end == *scope)
            document_fail(document, span_get(section, key), "each of \"%s\" must be one scope, with no space",
                          key);
        if (g_str_equal(*scope, "offline_access"))
            document_fail(document, span_get(section, key),
                          "leave offline_access out of \"%s\": hosts ask for it themselves", key);
    }
    return scopes;
}

static void check_urls(const AuthSettings *self, Document *document, Span section) {
    const char *issuer = self->issuer;
    if (!issuer)
        document_fail(document, section, "\"auth\" needs an \"issuer\", the URL of the identity provider");
    else if (!auth_url_is_safe(issuer, issuer) || strpbrk(issuer, "?#"))
        document_fail(
            document, span_get(section, "issuer"),
            "\"issuer\" must be an https:// URL with no query; only one on loopback may use http://");
    else if (strstr(issuer, "/.well-known/"))
        document_fail(document, span_get(section, "issuer"),
                      "\"issuer\" is the provider's own URL; leave off /.well-known/ and what follows");
    else if (self->jwks_url && !auth_url_is_safe(issuer, self->jwks_url))
        document_fail(document, span_get(section, "jwks_url"), "\"jwks_url\" must be an https:// URL");
}

static void take_fingerprint(AuthSettings *self) {
    g_autoptr(GString) all = g_string_new("{");
    write_string(all, "issuer", self->issuer);
    write_string(all, "keys", self->jwks_url);
    write_string(all, "user", self->user_claim);
    write_string(all, "groups", self->groups_claim);
    write_list(all, "scopes", self->required_scopes);
    hash_text(all->str, self->fingerprint);
}

/* Other top-level keys are the host's, and to take this for one would leave the server open. */
static void refuse_misnamed(Document *document) {
    for (SpanIter it = span_iter(document_root(document)); span_next(&it);)
        if (span_get(it.value, "issuer").data)
            document_fail(document, it.key, "unknown section %.*s; did you mean \"auth\"?", SPAN_ARG(it.key));
}

void auth_settings_read(AuthSettings *self, Document *document, const Variables *variables) {
    Span section = document_section(document, document_root(document), "auth",
                                    NAMES("issuer", "audience", "user_claim", "groups_claim", "admin_group",
                                          "scopes", "required_scopes", "jwks_url"));
    if (!section.data) {
        refuse_misnamed(document);
        return;
    }
    *self = (AuthSettings){
        .issuer = read_text(document, section, "issuer", variables, NULL),
        .jwks_url = read_text(document, section, "jwks_url", variables, NULL),
        .audience = read_text(document, section, "audience", variables, NULL),
        .user_claim = read_text(document, section, "user_claim", variables, "sub"),
        .groups_claim = read_text(document, section, "groups_claim", variables, "groups"),
        .admin_group = read_text(document, section, "admin_group", variables, NULL),
        .scopes = read_scopes(document, section, "scopes"),
        .required_scopes = read_scopes(document, section, "required_scopes"),
    };
    if (!self->scopes)
        self->scopes = g_strdupv(self->required_scopes);
    check_urls(self, document, section);
    take_fingerprint(self);
}

void auth_settings_clear(AuthSettings *self) {
    g_free(self->issuer);
    g_free(self->jwks_url);
    g_free(self->audience);
    g_free(self->user_claim);
    g_free(self->groups_claim);
    g_free(self->admin_group);
    g_strfreev(self->scopes);
    g_strfreev(self->required_scopes);
}
