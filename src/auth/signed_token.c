#include "auth/signed_token.h"

#include "base/hash.h"
#include "store/sealing.h"

#include <sodium.h>
#include <string.h>

/* NULL if there is no key of that `age` (store_secret). */
static char *signature(const Store *store, const char *purpose, guint age, const char *binding,
                       const char *body, size_t size) {
    guint8 secret[STORE_SECRET_SIZE];
    if (!store_secret(store, purpose, age, secret))
        return NULL;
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
    g_autofree char *mac = signature(store, purpose, 0, binding, body, strlen(body));
    return g_strconcat(body, ".", mac, NULL);
}

static char *open_ticket(const Store *store, const char *purpose, guint max_age, const char *binding,
                         const char *ticket) {
    const char *dot = ticket ? strchr(ticket, '.') : NULL;
    if (!dot)
        return NULL;
    size_t size = dot - ticket;
    for (guint age = 0;; age++) {
        g_autofree char *mac = age <= max_age ? signature(store, purpose, age, binding, ticket, size) : NULL;
        if (!mac)
            return NULL;
        if (secret_equal(mac, dot + 1))
            break;
    }
    g_autofree char *json = g_malloc0(size + 1);
    int failed = sodium_base642bin((guint8 *)json, size, ticket, size, NULL, NULL, NULL,
                                   sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    return failed ? NULL : g_steal_pointer(&json);
}

char *signed_token_open(const Store *store, const char *purpose, const char *binding, const char *ticket) {
    return open_ticket(store, purpose, 0, binding, ticket);
}

char *signed_token_open_lasting(const Store *store, const char *purpose, const char *binding,
                                const char *ticket) {
    return open_ticket(store, purpose, G_MAXUINT, binding, ticket);
}
