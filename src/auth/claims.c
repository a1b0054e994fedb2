#include "auth/claims.h"

#include "frontdoor/door.h"

#include <string.h>

/* The provider's clock may run ahead of ours. Expiry gets no such grace: a host just renews its token. */
#define CLOCK_SKEW_SECONDS 60
#define LATEST_SECONDS 1e12
#define MAX_CLIENT_CHARS 100

static gint64 time_of(Span claims, const char *name) {
    double seconds = span_number(span_get(claims, name), 0);
    return (gint64)(CLAMP(seconds, 0, LATEST_SECONDS) * G_USEC_PER_SEC);
}

/* A provider signs other things with the same keys: ID tokens, logout tokens, security events. */
static bool is_access_token(const Jwt *jwt) {
    g_autofree char *type = span_string(span_get(jwt->header, "typ"));
    g_autofree char *folded = g_ascii_strdown(type ? type : "jwt", -1);
    return list_has((char **)NAMES("jwt", "at+jwt", "application/jwt", "application/at+jwt"), folded) &&
           !span_is_string(span_get(jwt->claims, "typ"), "ID") &&
           !span_is_string(span_get(jwt->claims, "token_use"), "id") &&
           !span_get(jwt->claims, "at_hash").data && !span_get(jwt->claims, "events").data;
}

static bool names_url(Span value, const char *url) {
    g_autofree char *text = span_string(value);
    return auth_urls_equal(url, text);
}

static bool is_for(Span audiences, const char *audience) {
    for (SpanIter it = span_iter(audiences); !it.in_object && span_next(&it);)
        if (names_url(it.value, audience))
            return true;
    return names_url(audiences, audience);
}

bool claims_check(const Jwt *jwt, const AuthSettings *auth, const char *audience, GError **error) {
    Span claims = jwt->claims;
    gint64 now = g_get_real_time();
    if (!names_url(span_get(claims, "iss"), auth->issuer))
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token's issuer is not %s", auth->issuer);
    if (!is_for(span_get(claims, "aud"), audience))
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token's audience is not %s", audience);
    if (!is_access_token(jwt))
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token is not an access token");
    if (span_is_given(span_get(claims, "cnf")))
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token is bound to a key, so it is no Bearer token");
    if (span_type(span_get(claims, "exp")) != SPAN_NUMBER)
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token has no expiry");
    if (time_of(claims, "exp") <= now)
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token has expired");
    if (MAX(time_of(claims, "nbf"), time_of(claims, "iat")) > now + CLOCK_SKEW_SECONDS * G_TIME_SPAN_SECOND)
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token is not valid yet; check this server's clock");
    return true;
}

/* A claim's name may be a URL, with dots of its own, or a path such as realm_access.roles. */
static Span find_claim(Span claims, const char *name) {
    Span value = span_get(claims, name);
    if (value.data)
        return value;
    g_auto(GStrv) path = g_strsplit(name, ".", -1);
    for (char **key = path; *key; key++)
        claims = span_get(claims, *key);
    return claims;
}

/* NULL unless it is text that nothing had to be replaced in, so that two names never become one. */
static char *name_of(Span value) {
    g_autofree char *text = span_string(value);
    if (text_is_blank(text) || strstr(text, "\xef\xbf\xbd"))
        return NULL;
    for (const char *p = text; *p; p++)
        if (g_ascii_iscntrl(*p))
            return NULL;
    return g_steal_pointer(&text);
}

static void add_group(GString *lines, Span value) {
    g_autofree char *name = name_of(value);
    if (name)
        g_string_append_c(g_string_append(lines, name), '\n');
}

static char *read_groups(Span claim) {
    GString *lines = g_string_new(NULL);
    add_group(lines, claim);
    /* Some providers give an object whose keys are the roles. */
    for (SpanIter it = span_iter(claim); span_next(&it);)
        if (!it.in_object || span_type(it.value) == SPAN_OBJECT)
            add_group(lines, it.in_object ? it.key : it.value);
    return g_string_free(lines, FALSE);
}

static bool has_scope(Span claims, const char *scope) {
    for (const char *const *name = NAMES("scope", "scp"); *name; name++) {
        Span value = span_get(claims, *name);
        for (SpanIter it = span_iter(value); !it.in_object && span_next(&it);)
            if (span_is_string(it.value, scope))
                return true;
        g_autofree char *text = span_string(value);
        g_auto(GStrv) words = text ? g_strsplit(text, " ", -1) : NULL;
        if (list_has(words, scope))
            return true;
    }
    return false;
}

static char *token_id_of(Span claims) {
    g_autofree char *client = NULL;
    for (const char *const *name = NAMES("client_id", "azp", "cid", "appid"); *name && !client; name++)
        client = name_of(span_get(claims, *name));
    g_autofree char *cut = text_flatten(client, MAX_CLIENT_CHARS);
    return g_strconcat(SIGN_ON_ID_PREFIX, cut, NULL);
}

static bool check_user(Span claims, const AuthSettings *auth, const char *user, GError **error) {
    if (!user || strlen(user) > MAX_CALLER_NAME_BYTES)
        return fail(error, SB_ERROR_UNAUTHORIZED,
                    "the token's %s claim is missing, or is no name of up to %d bytes; see auth.user_claim",
                    auth->user_claim, MAX_CALLER_NAME_BYTES);
    Span verified = span_get(claims, "email_verified");
    if (g_str_equal(auth->user_claim, "email") &&
        (span_is_false(verified) || span_is_string(verified, "false")))
        return fail(error, SB_ERROR_UNAUTHORIZED, "the provider has not verified the token's email address");
    for (char **scope = auth->required_scopes; scope && *scope; scope++)
        if (!has_scope(claims, *scope))
            return fail(error, SB_ERROR_FORBIDDEN, "the token lacks the scope %s", *scope);
    return true;
}

SignedIn *claims_read(const Jwt *jwt, const AuthSettings *auth, GError **error) {
    Span claims = jwt->claims;
    g_autofree char *user = name_of(find_claim(claims, auth->user_claim));
    if (!check_user(claims, auth, user, error))
        return NULL;
    SignedIn *self = g_new(SignedIn, 1);
    *self = (SignedIn){.refs = 1,
                       .user = g_steal_pointer(&user),
                       .groups = read_groups(find_claim(claims, auth->groups_claim)),
                       .token_id = token_id_of(claims),
                       .issued_at = MAX(time_of(claims, "iat"), time_of(claims, "nbf")),
                       .expires_at = time_of(claims, "exp")};
    return self;
}

SignedIn *signed_in_ref(SignedIn *self) {
    ref_take(&self->refs);
    return self;
}

void signed_in_unref(SignedIn *self) {
    if (!ref_drop(&self->refs))
        return;
    g_free(self->user);
    g_free(self->groups);
    g_free(self->token_id);
    g_free(self);
}
