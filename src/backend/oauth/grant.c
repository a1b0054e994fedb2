#include "backend/oauth/grant.h"

#include "base/json/writer.h"
#include "store/tables/credentials.h"

#include <sodium.h>
#include <string.h>

#define TEXT(name) \
    { #name, offsetof(Grant, name) }
static const struct {
    const char *name;
    size_t offset;
} texts[] = {
    TEXT(sign_in),   TEXT(issuer),        TEXT(token_endpoint), TEXT(resource),     TEXT(scope),
    TEXT(client_id), TEXT(client_secret), TEXT(auth_method),    TEXT(redirect_uri), TEXT(state),
    TEXT(verifier),  TEXT(access_token),  TEXT(refresh_token),
};

static char **text_at(const Grant *self, size_t i) {
    return (char **)((char *)self + texts[i].offset);
}

void grant_free(Grant *self) {
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(*text_at(self, i));
    g_free(self);
}

gint64 time_from_now(double seconds) {
    return g_get_real_time() + (gint64)(seconds * G_USEC_PER_SEC);
}

bool grant_is_due(const Grant *self) {
    return self->due && time_from_now(0) >= self->due;
}

bool oauth_applies(const ServerSpec *spec) {
    for (size_t i = 0; spec->url && spec->headers[i]; i++)
        if (g_ascii_strncasecmp(spec->headers[i], "Authorization:", strlen("Authorization:")) == 0)
            return false;
    return spec->url && !spec->oauth.off;
}

BackendKey grant_key(const ServerSpec *spec, const char *user) {
    return (BackendKey){spec->definition, spec->shared ? NULL : user, spec->registration};
}

char *account_kind(const Account *self, const char *kind) {
    return g_strjoin(":", kind, self->entry, NULL);
}

char *grant_print(const Grant *self) {
    GString *out = g_string_new("{");
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        write_string(out, texts[i].name, *text_at(self, i));
    write_bool(out, "guarded", self->guarded);
    write_bool(out, "iss_required", self->iss_required);
    write_bool(out, "issuer_unknown", self->issuer_unknown);
    write_int(out, "due", self->due);
    write_object_end(out);
    return g_string_free(out, FALSE);
}

bool grant_load(Store *store, const Account *account, const char *kind, Grant **grant, GError **error) {
    *grant = NULL;
    g_autofree char *text = NULL;
    g_autofree char *name = account_kind(account, kind);
    if (!credential_get(store, &account->key, name, &text, error))
        return false;
    if (!text)
        return true;
    Span stored = span_of(text);
    Grant *self = *grant = g_new0(Grant, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *text_at(self, i) = span_string(span_get(stored, texts[i].name));
    self->guarded = span_is_true(span_get(stored, "guarded"));
    self->iss_required = span_is_true(span_get(stored, "iss_required"));
    self->issuer_unknown = span_is_true(span_get(stored, "issuer_unknown"));
    self->due = (gint64)span_number(span_get(stored, "due"), 0);
    return true;
}

bool grant_save(Store *store, const Account *account, const char *kind, const Grant *grant, GError **error) {
    g_autofree char *text = grant_print(grant);
    g_autofree char *name = account_kind(account, kind);
    return credential_put(store, &account->key, name, text, error);
}

bool grant_save_sign_in(Store *store, const Account *account, const char *server_id, const Grant *grant,
                        GError **error) {
    g_autofree char *text = grant_print(grant);
    g_autofree char *name = account_kind(account, KIND_GRANT);
    return sign_in_put(store, &account->key, server_id, name, text, error);
}

bool grant_remove(Store *store, const Account *account, const char *kind, GError **error) {
    g_autofree char *name = account_kind(account, kind);
    return credential_remove(store, &account->key, name, error);
}

StoreLock *grant_lock(Store *store, const BackendKey *key, Deadline deadline, GError **error) {
    g_autofree char *name = g_strconcat("oauth:", key->definition, key->user, NULL);
    return store_lock(store, name, deadline, error);
}

static char *encode_name(const char *name) {
    return name ? base64url(name, strlen(name)) : g_strdup("");
}

static bool decode_name(const char *encoded, char **name) {
    size_t size = strlen(encoded);
    g_autofree char *text = g_malloc0(size + 1);
    if (sodium_base642bin((unsigned char *)text, size, encoded, size, NULL, &size, NULL,
                          sodium_base64_VARIANT_URLSAFE_NO_PADDING) != 0 ||
        !g_utf8_validate_len(text, size, NULL))
        return false;
    *name = size ? g_steal_pointer(&text) : NULL;
    return true;
}

char *ticket_new(const Account *account) {
    g_autofree char *user = encode_name(account->key.user);
    g_autofree char *entry = encode_name(account->entry);
    g_autofree char *secret = random_token(18);
    return g_strjoin(".", account->key.definition, user, entry, secret, NULL);
}

bool ticket_read(const char *ticket, char definition[HASH_SIZE], char **user, char **entry) {
    g_auto(GStrv) parts = g_strsplit(ticket ? ticket : "", ".", 4);
    return g_strv_length(parts) == 4 && g_strlcpy(definition, parts[0], HASH_SIZE) == HASH_SIZE - 1 &&
           decode_name(parts[1], user) && decode_name(parts[2], entry);
}
