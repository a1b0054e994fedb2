/* sealing.c: a sealed value is a random nonce, then XChaCha20-Poly1305 ciphertext. */
#include "store/private.h"

#include <sodium.h>
#include <string.h>

enum {
    NONCE_SIZE = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
    OVERHEAD = NONCE_SIZE + crypto_aead_xchacha20poly1305_ietf_ABYTES,
};

GBytes *store_seal(const Store *store, const char *context, const char *text) {
    size_t length = strlen(text);
    guint8 *sealed = g_malloc(length + OVERHEAD);
    randombytes_buf(sealed, NONCE_SIZE);
    crypto_aead_xchacha20poly1305_ietf_encrypt(sealed + NONCE_SIZE, NULL, (const guint8 *)text, length,
                                               (const guint8 *)context, strlen(context), NULL, sealed,
                                               store->key.sealing);
    return g_bytes_new_take(sealed, length + OVERHEAD);
}

char *store_unseal(const Store *store, const char *context, const void *sealed, size_t size) {
    if (size < OVERHEAD)
        return NULL;
    const guint8 *nonce = sealed;
    g_autofree char *text = g_malloc0(size - OVERHEAD + 1);
    if (crypto_aead_xchacha20poly1305_ietf_decrypt((guint8 *)text, NULL, NULL, nonce + NONCE_SIZE,
                                                   size - NONCE_SIZE, (const guint8 *)context,
                                                   strlen(context), nonce, store->key.sealing) != 0)
        return NULL;
    return g_steal_pointer(&text);
}

char *store_unseal_column(const Store *store, const char *context, SqlRows *rows, int column) {
    size_t size = 0;
    const void *sealed = sql_blob(rows, column, &size);
    char *text = sealed ? store_unseal(store, context, sealed, size) : NULL;
    if (sealed && !text)
        sql_fail(sql_of_rows(rows), STORE_ERROR_CORRUPT, "the store holds a damaged %.*s",
                 (int)strcspn(context, "\n"), context);
    return text;
}

void store_secret(const Store *store, const char *purpose, guint8 secret[STORE_SECRET_SIZE]) {
    g_autofree char *label = g_strconcat("secret:", purpose, NULL);
    key_derive(&store->key, label, secret);
}
