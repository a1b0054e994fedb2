#include "auth/dashboard_key.h"

#include "auth/signed_token.h"
#include "base/json/writer.h"
#include "store/tables/ephemeral.h"

#include <string.h>

#define PURPOSE "dashboard"
#define ADMIN_PURPOSE "dashboard admin"
#define ADMIN_PREFIX "admin-"
#define ENDED_KIND "dashboard-ended"
#define DAY_SECONDS 86400
#define ADMIN_SECONDS (DASHBOARD_ADMIN_HOURS * 3600)
#define ID_BYTES 12

/* An open object. A key names the last revocation before it, so no two machines' clocks are compared. */
static GString *begin_claims(Store *store, gint64 until, GError **error) {
    gint64 revoked_at = 0;
    if (!revocation_get(store, PURPOSE, &revoked_at, error))
        return NULL;
    GString *claims = g_string_new("{");
    write_int(claims, "until", until / G_USEC_PER_SEC);
    write_int(claims, "after", revoked_at);
    return claims;
}

/* `claims` is absent if the key is not ours. */
static bool check_claims(Store *store, Span claims, const char *refusal, GError **error) {
    bool live = span_number(span_get(claims, "until"), 0) > (double)g_get_real_time() / 1e6;
    gint64 revoked_at = 0;
    if (live && !revocation_get(store, PURPOSE, &revoked_at, error))
        return false;
    return (live && (gint64)span_number(span_get(claims, "after"), -1) == revoked_at) ||
           fail(error, SB_ERROR_UNAUTHORIZED, "%s", refusal);
}

char *dashboard_key_new(Store *store, double days, GError **error) {
    g_autoptr(GString) claims =
        begin_claims(store, g_get_real_time() + (gint64)(days * DAY_SECONDS) * G_USEC_PER_SEC, error);
    if (!claims)
        return NULL;
    write_object_end(claims);
    return signed_token_make(store, PURPOSE, "", claims->str);
}

bool dashboard_key_check(Store *store, const char *key, GError **error) {
    g_autofree char *claims = signed_token_open(store, PURPOSE, "", key);
    return check_claims(store, span_of(claims),
                        "this link is wrong, expired or revoked; `switchboard dashboard` prints a new one",
                        error);
}

bool dashboard_keys_revoke(Store *store, GError **error) {
    return revocation_renew(store, PURPOSE, error);
}

bool dashboard_key_is_admins(const char *key) {
    return key && g_str_has_prefix(key, ADMIN_PREFIX);
}

/* A key that was given for the shared token is bound to it, and so ends when that changes. */
char *dashboard_admin_key_new(const AdminKeys *keys, const Identity *admin, GError **error) {
    gint64 now = g_get_real_time();
    gint64 until = now + (gint64)ADMIN_SECONDS * G_USEC_PER_SEC;
    g_autoptr(GString) claims =
        begin_claims(keys->store, admin->expires_at ? MIN(until, admin->expires_at) : until, error);
    if (!claims)
        return NULL;
    g_autofree char *id = random_token(ID_BYTES);
    write_string(claims, "id", id);
    const char *user = admin->caller.user;
    if (user) {
        const char *group = keys->config->auth.admin_group;
        bool by_provider = caller_in_group(&(Caller){.groups = admin->caller.groups}, keys->config, group);
        write_string(claims, "user", user);
        write_string(claims, "token", admin->token_id);
        write_string(claims, "group", by_provider ? group : NULL);
        write_int(claims, "at", now);
    }
    write_object_end(claims);
    g_autofree char *key =
        signed_token_make(keys->store, ADMIN_PURPOSE, user ? "" : keys->shared_token, claims->str);
    return g_strconcat(ADMIN_PREFIX, key, NULL);
}

static const char *keep_claim(GStringChunk *strings, Span claims, const char *name, const char *suffix) {
    g_autofree char *text = span_string(span_get(claims, name));
    g_autofree char *whole = text ? g_strconcat(text, suffix, NULL) : NULL;
    return whole ? g_string_chunk_insert(strings, whole) : NULL;
}

static bool is_still_admin(const AdminKeys *keys, const Identity *member, Span claims) {
    return identity_token_is_live(keys->verifier, keys->config, member->token_id) &&
           token_cache_removed_at(keys->verifier->tokens, member->caller.user) <
               (gint64)span_number(span_get(claims, "at"), 0) &&
           identity_is_admin(member, keys->config);
}

static bool was_ended(Store *store, const char *key) {
    char name[HASH_SIZE];
    hash_text(key, name);
    g_autofree char *mark = ephemeral_get(store, ENDED_KIND, name);
    return mark;
}

bool dashboard_admin_key_check(const AdminKeys *keys, const char *key, Identity *admin, GStringChunk *strings,
                               GError **error) {
    static const char refusal[] = "this sign-in has ended";
    g_assert(dashboard_key_is_admins(key));
    const char *ticket = key + strlen(ADMIN_PREFIX);
    g_autofree char *json = signed_token_open(keys->store, ADMIN_PURPOSE, "", ticket);
    if (!json && keys->shared_token)
        json = signed_token_open(keys->store, ADMIN_PURPOSE, keys->shared_token, ticket);
    Span claims = span_of(json);
    if (!check_claims(keys->store, claims, refusal, error))
        return false;
    Caller caller = {.user = keep_claim(strings, claims, "user", ""),
                     .groups = keep_claim(strings, claims, "group", "\n")};
    *admin = (Identity){caller.user ? IDENTITY_USER : IDENTITY_ANONYMOUS, caller,
                        .token_id = keep_claim(strings, claims, "token", "")};
    return (!was_ended(keys->store, key) && (!caller.user || is_still_admin(keys, admin, claims))) ||
           fail(error, SB_ERROR_UNAUTHORIZED, refusal);
}

bool dashboard_admin_key_end(Store *store, const char *key, GError **error) {
    char name[HASH_SIZE];
    hash_text(key, name);
    return ephemeral_put(store, &(EphemeralOptions){.kind = ENDED_KIND, .seconds = ADMIN_SECONDS},
                         &(EphemeralEntry){name, "ended"}, 1, error);
}
