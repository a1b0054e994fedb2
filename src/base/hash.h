/* hash.h: content hashes and unguessable strings. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#define HASH_SIZE 33 /* 128 bits of BLAKE2b in hex, and the terminator */

void hash_bytes(const void *data, size_t size, char hash[HASH_SIZE]);
void hash_text(const char *text, char hash[HASH_SIZE]);
/* Base64url with no padding. The caller frees it. */
char *base64url(const void *data, size_t size);
/* `bytes` random bytes as base64url. The caller frees it. */
char *random_token(size_t bytes);
/* Takes the same time wherever the two differ. NULL equals nothing. */
bool secret_equal(const char *a, const char *b);
