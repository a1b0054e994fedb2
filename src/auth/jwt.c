#include "auth/jwt.h"

#include "base/hash.h"
#include "base/sync.h"

#include <cjose/jws.h>
#include <sodium.h>
#include <string.h>

enum { MIN_RSA_BITS = 2048, MAX_KEYS = 100 };

/* The token names its own algorithm, so "none" and the shared-secret ones must never reach the library. */
static const struct JwtAlgorithm {
    const char *name;
    size_t curve_bits; /* 0 for RSA */
} algorithms[] = {{"RS256", 0}, {"RS384", 0},   {"RS512", 0},   {"PS256", 0},  {"PS384", 0},
                  {"PS512", 0}, {"ES256", 256}, {"ES384", 384}, {"ES512", 521}};

typedef struct {
    cjose_jwk_t *jwk;
    char *id, *algorithm; /* either may be NULL */
    bool is_rsa;
    size_t bits;
    char hash[HASH_SIZE];
} Key;

struct KeySet {
    RefCount refs;
    Key keys[MAX_KEYS];
    size_t count;
};

/* Terminated; NULL if it is not base64url. */
static char *decode(const char *text, size_t *size) {
    size_t length = strlen(text);
    g_autofree char *bytes = g_malloc0(length + 1);
    int failed = sodium_base642bin((guint8 *)bytes, length, text, length, NULL, size, NULL,
                                   sodium_base64_VARIANT_URLSAFE_NO_PADDING);
    return failed ? NULL : g_steal_pointer(&bytes);
}

static bool decode_object(const char *text, char **bytes, Span *object) {
    size_t size = 0;
    *bytes = decode(text, &size);
    return *bytes && span_parse(*bytes, size, object, NULL) && span_type(*object) == SPAN_OBJECT;
}

bool jwt_read(Jwt *self, const char *text, GError **error) {
    self->text = text;
    g_auto(GStrv) parts = g_strsplit(text, ".", 4);
    g_autofree char *signature = g_strv_length(parts) == 3 ? decode(parts[2], &self->signature_size) : NULL;
    if (!signature || !decode_object(parts[0], &self->decoded[0], &self->header) ||
        !decode_object(parts[1], &self->decoded[1], &self->claims))
        return fail(
            error, SB_ERROR_UNAUTHORIZED,
            "the token is not a signed JWT; the provider must issue JWT access tokens for this server");
    for (size_t i = 0; i < G_N_ELEMENTS(algorithms); i++)
        if (span_is_string(span_get(self->header, "alg"), algorithms[i].name))
            self->algorithm = &algorithms[i];
    if (!self->algorithm)
        return fail(error, SB_ERROR_UNAUTHORIZED,
                    "the token's algorithm is not accepted; it must be RS, PS or ES, with 256, 384 or 512");
    if (span_get(self->header, "crit").data)
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token's header has a critical extension");
    self->key_id = span_string(span_get(self->header, "kid"));
    return true;
}

void jwt_clear(Jwt *self) {
    g_free(self->key_id);
    g_free(self->decoded[0]);
    g_free(self->decoded[1]);
}

static bool is_for_signing(Span jwk) {
    Span use = span_get(jwk, "use"), operations = span_get(jwk, "key_ops");
    bool verifies = !span_is_given(operations);
    for (SpanIter it = span_iter(operations); span_next(&it);)
        verifies |= span_is_string(it.value, "verify");
    return verifies && (!span_is_given(use) || span_is_string(use, "sig"));
}

static bool key_read(Key *self, Span jwk) {
    self->is_rsa = span_is_string(span_get(jwk, "kty"), "RSA");
    bool whole = self->is_rsa ? span_get(jwk, "n").data && span_get(jwk, "e").data
                              : span_is_string(span_get(jwk, "kty"), "EC") && span_get(jwk, "x").data &&
                                    span_get(jwk, "y").data;
    cjose_err failure;
    self->jwk = whole && is_for_signing(jwk) ? cjose_jwk_import(jwk.data, jwk.size, &failure) : NULL;
    if (!self->jwk)
        return false;
    self->bits = cjose_jwk_get_keysize(self->jwk, &failure);
    if (self->is_rsa && self->bits < MIN_RSA_BITS) {
        cjose_jwk_release(self->jwk);
        return false;
    }
    self->id = span_string(span_get(jwk, "kid"));
    self->algorithm = span_string(span_get(jwk, "alg"));
    hash_bytes(jwk.data, jwk.size, self->hash);
    return true;
}

KeySet *key_set_new(Span document) {
    KeySet *self = g_new0(KeySet, 1);
    self->refs = 1;
    for (SpanIter it = span_iter(span_get(document, "keys")); self->count < MAX_KEYS && span_next(&it);)
        self->count += key_read(&self->keys[self->count], it.value);
    return self;
}

KeySet *key_set_ref(KeySet *self) {
    ref_take(&self->refs);
    return self;
}

void key_set_unref(KeySet *self) {
    if (!ref_drop(&self->refs))
        return;
    for (size_t i = 0; i < self->count; i++) {
        cjose_jwk_release(self->keys[i].jwk);
        g_free(self->keys[i].id);
        g_free(self->keys[i].algorithm);
    }
    g_free(self);
}

size_t key_set_size(const KeySet *self) {
    return self->count;
}

/* The library sizes its buffers by the signature, so one of the wrong length is stopped here. */
static bool key_fits(const Key *key, const Jwt *jwt) {
    size_t bytes = (key->bits + 7) / 8;
    return (!jwt->key_id || !key->id || g_str_equal(jwt->key_id, key->id)) &&
           (!key->algorithm || g_str_equal(key->algorithm, jwt->algorithm->name)) &&
           jwt->algorithm->curve_bits == (key->is_rsa ? 0 : key->bits) &&
           jwt->signature_size == (key->is_rsa ? bytes : 2 * bytes);
}

static bool key_signed(const Key *key, const Jwt *jwt) {
    cjose_err failure;
    cjose_jws_t *jws = cjose_jws_import(jwt->text, strlen(jwt->text), &failure);
    if (!jws)
        return false;
    /* The library has parsed the header for itself, and must have read the algorithm that we did. */
    const char *algorithm = cjose_header_get(cjose_jws_get_protected(jws), CJOSE_HDR_ALG, &failure);
    bool valid = g_strcmp0(algorithm, jwt->algorithm->name) == 0 && cjose_jws_verify(jws, key->jwk, &failure);
    cjose_jws_release(jws);
    return valid;
}

const char *key_set_signer(const KeySet *self, const Jwt *jwt) {
    for (size_t i = 0; i < self->count; i++)
        if (key_fits(&self->keys[i], jwt) && key_signed(&self->keys[i], jwt))
            return self->keys[i].hash;
    return NULL;
}

bool key_set_holds(const KeySet *self, const char *hash) {
    for (size_t i = 0; i < self->count; i++)
        if (g_str_equal(self->keys[i].hash, hash))
            return true;
    return false;
}
