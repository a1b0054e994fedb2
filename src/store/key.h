/* key.h: the file that holds the sealing key. Private to this folder. */
#pragma once
#include "base/hash.h"
#include "store/sealing.h"

typedef struct {
    guint8 master[STORE_SECRET_SIZE];
    guint8 sealing[STORE_SECRET_SIZE];
    char check[HASH_SIZE]; /* kept in the store, to recognise the key without revealing it */
} StoreKey;

/* For a new store: reads the file, which is made first if there is none. */
bool key_load_or_create(StoreKey *self, const char *path, GError **error);
/* For existing data, called `what` in errors: the file must hold the key that gave `check`. */
bool key_load_matching(StoreKey *self, const char *path, const char *check, const char *what, GError **error);

void key_derive(const StoreKey *self, const char *purpose, guint8 secret[STORE_SECRET_SIZE]);
