/* sealing.c: a sealed value is a random nonce, then XChaCha20-Poly1305 ciphertext. */
#include "base/sync.h"
#include "store/private.h"

#include <sodium.h>
#include <string.h>

enum {
    NONCE_SIZE = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
    OVERHEAD = NONCE_SIZE + crypto_aead_xchacha20poly1305_ietf_ABYTES,
};

const StoreKey *store_key(const Store *self) {
    return atomic_load(&((Store *)self)->key);
}

void store_adopt_key(Store *self, const StoreKey *key) {
    LOCK(&self->adopting);
    StoreKey *current = atomic_load(&self->key);
    if (current && g_str_equal(current->check, key->check))
        return;
    StoreKey *copy = g_memdup2(key, sizeof *key);
    copy->earlier = current;
    atomic_store(&self->key, copy);
}

bool store_take_key(Store *self, const char *check, GError **error) {
    g_auto(StoreKey) key = {0};
    if (!key_load_matching(&key, self->key_file, check, "store", error))
        return false;
    store_adopt_key(self, &key);
    key_settle_files(self->key_file, check);
    return true;
}

void store_require_key(Store *self, Sql *sql, const char *check) {
    if (g_strcmp0(check, store_key(self)->check) != 0 && !(check && store_take_key(self, check, NULL)))
        sql_fail(
            sql, STORE_ERROR_KEY,
            "the store has another sealing key now. After `key rotate`, copy the new key to %s.next; if the "
            "store was replaced, restart Switchboard",
            self->key_file);
}

void store_follow_key(Store *self, Sql *sql) {
    g_autoptr(SqlRows) header = sql_query(sql, "SELECT key_check FROM store_header");
    if (!sql_next(header))
        return;
    /* A reader may be seeing a moment before the last rotation, and must not take the process back to it. */
    for (const StoreKey *key = store_key(self); key; key = key->earlier)
        if (g_strcmp0(key->check, sql_text(header, 0)) == 0)
            return;
    store_require_key(self, sql, sql_text(header, 0));
}

static GBytes *seal(const StoreKey *key, const void *nonce, const char *context, const char *text,
                    size_t length) {
    guint8 *sealed = g_malloc(length + OVERHEAD);
    memcpy(sealed, nonce, NONCE_SIZE);
    crypto_aead_xchacha20poly1305_ietf_encrypt(sealed + NONCE_SIZE, NULL, (const guint8 *)text, length,
                                               (const guint8 *)context, strlen(context), NULL, sealed,
                                               key->sealing);
    return g_bytes_new_take(sealed, length + OVERHEAD);
}

static char *unseal(const StoreKey *key, const char *context, const void *sealed, size_t size) {
    if (size < OVERHEAD)
        return NULL;
    const guint8 *nonce = sealed;
    g_autofree char *text = g_malloc0(size - OVERHEAD + 1);
    if (crypto_aead_xchacha20poly1305_ietf_decrypt((guint8 *)text, NULL, NULL, nonce + NONCE_SIZE,
                                                   size - NONCE_SIZE, (const guint8 *)context,
                                                   strlen(context), nonce, key->sealing) != 0)
        return NULL;
    return g_steal_pointer(&text);
}

GBytes *store_seal(const Store *store, const char *context, const char *text) {
    guint8 nonce[NONCE_SIZE];
    randombytes_buf(nonce, sizeof nonce);
    return seal(store_key(store), nonce, context, text, strlen(text));
}

/* The nonce stays, which is safe under another key. Routers tell by it whether a sign-in has changed. */
GBytes *key_reseal(const StoreKey *from, const StoreKey *to, const char *context, const void *sealed,
                   size_t size) {
    g_autofree char *text = unseal(from, context, sealed, size);
    return text ? seal(to, sealed, context, text, size - OVERHEAD) : NULL;
}

static char *unseal_with_known_keys(const Store *store, const char *context, SqlRows *rows, int column) {
    size_t size = 0;
    const void *sealed = sql_blob(rows, column, &size);
    char *text = NULL;
    for (const StoreKey *key = store_key(store); key && !text; key = key->earlier)
        text = unseal(key, context, sealed, size);
    return text;
}

char *store_unseal(Store *store, const char *context, SqlRows *rows, int column) {
    char *text = unseal_with_known_keys(store, context, rows, column);
    if (text || sql_value(rows, column).type == SQL_TYPE_NULL)
        return text;
    store_follow_key(store, sql_of_rows(rows));
    return unseal_with_known_keys(store, context, rows, column);
}

char *store_unseal_column(Store *store, const char *context, SqlRows *rows, int column) {
    char *text = store_unseal(store, context, rows, column);
    if (!text && sql_value(rows, column).type != SQL_TYPE_NULL)
        sql_fail(sql_of_rows(rows), STORE_ERROR_CORRUPT, "the store holds a damaged %.*s",
                 (int)strcspn(context, "\n"), context);
    return text;
}

bool store_secret(const Store *store, const char *purpose, guint age, guint8 secret[STORE_SECRET_SIZE]) {
    const StoreKey *key = store_key(store);
    for (; key && age; age--)
        key = key->earlier;
    g_autofree char *label = g_strconcat("secret:", purpose, NULL);
    if (key)
        key_derive(key, label, secret);
    return key;
}
