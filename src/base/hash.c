#include "base/hash.h"

#include <sodium.h>
#include <string.h>

void hash_bytes(const void *data, size_t size, char hash[HASH_SIZE]) {
    unsigned char digest[HASH_SIZE / 2];
    crypto_generichash(digest, sizeof digest, data, size, NULL, 0);
    sodium_bin2hex(hash, HASH_SIZE, digest, sizeof digest);
}

void hash_text(const char *text, char hash[HASH_SIZE]) {
    hash_bytes(text, strlen(text), hash);
}

char *base64url(const void *data, size_t size) {
    const int variant = sodium_base64_VARIANT_URLSAFE_NO_PADDING;
    size_t room = sodium_base64_encoded_len(size, variant);
    return sodium_bin2base64(g_malloc(room), room, data, size, variant);
}

char *random_token(size_t bytes) {
    g_autofree unsigned char *random = g_malloc(bytes);
    randombytes_buf(random, bytes);
    return base64url(random, bytes);
}

bool secret_equal(const char *a, const char *b) {
    if (!a || !b)
        return false;
    char hash_a[HASH_SIZE];
    char hash_b[HASH_SIZE];
    hash_text(a, hash_a);
    hash_text(b, hash_b);
    return sodium_memcmp(hash_a, hash_b, HASH_SIZE) == 0;
}
