#include "auth/signed_token.h"

#include "base/hash.h"
#include "store/sealing.h"

#include <sodium.h>
#include <string.h>

static char *signature(const Store *store, const char *purpose, const char *binding, const char *body,
                       size_t size) {
    guint8 secret[STORE_SECRET_SIZE];
    store_secret(store, purpose, secret);
    crypto_generichash_state state;
    guint8 mac[24];
    crypto_generichash_init(&state, secret, sizeof secret, sizeof mac);
    crypto_generichash_update(&state, (const guint8 *)binding, strlen(binding) + 1);
    crypto_generichash_update(&state, (const guint8 *)body, size);
    crypto_generichash_final(&state, mac, sizeof mac);
    return base64url(mac, sizeof mac);
}

char *signed_token_make(const Store *store, const char *purpose, const char *binding, const char *json) {
    g_autofree char *body = base64url(json, strlen(json));
    g_autofree char *mac = signature(store, purpose, binding, body, strlen(body));
    return g_strconcat(body, ".", mac, NULL);
}

char *signed_token_open(const Store *store, const char *purpose, const char *binding, const char *ticket) {
    const char *dot = ticket ? strchr(ticket, '.') : NULL;
    if (!dot)
        return NULL;
    size_t size = dot - ticket;
    g_autofree char *mac = signature(store, purpose, binding, ticket, size);
    if (!secret_equal(mac, dot + 1))
        return NULL;
    g_autofree char *json = g_malloc0(size + 1);
    int failed = sodium_base642bin((guint8 *)json, size, ticket, size, NULL, NULL, NULL,
                                   sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    return failed ? NULL : g_steal_pointer(&json);
}
