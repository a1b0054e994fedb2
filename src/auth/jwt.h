/* jwt.h: a provider's signed token, and the public keys that check it. cjose does the cryptography.
 *
 * Ownership: a KeySet has counted references.
 * Threads:   both are immutable. */
#pragma once
#include "base/json/span.h"

/* Read, but not yet believed. */
typedef struct {
    const char *text; /* borrowed */
    Span header, claims;
    char *key_id; /* or NULL */
    const struct JwtAlgorithm *algorithm;
    size_t signature_size;
    char *decoded[2];
} Jwt;

/* Declare it `g_auto(Jwt) jwt = {0}`. SB_ERROR_UNAUTHORIZED unless it is a JWT with a public-key algorithm.
 */
bool jwt_read(Jwt *self, const char *text, GError **error);
void jwt_clear(Jwt *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Jwt, jwt_clear)

typedef struct KeySet KeySet;

/* From a JWK Set. Keys that are not for signing, or are weak or of an unknown kind, are left out. */
KeySet *key_set_new(Span document);
KeySet *key_set_ref(KeySet *self);
void key_set_unref(KeySet *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeySet, key_set_unref)

size_t key_set_size(const KeySet *self);
/* The hash of the key that signed the token, which the set owns; NULL if none did. */
const char *key_set_signer(const KeySet *self, const Jwt *jwt);
/* Whether it holds the key of that hash. */
bool key_set_holds(const KeySet *self, const char *hash);
