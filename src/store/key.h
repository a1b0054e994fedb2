/* key.h: the sealing key, and the files that hold it: see rotation.h. Private to this folder. */
#pragma once
#include "base/hash.h"
#include "store/sealing.h"

enum { KEY_ID_CHARS = 12 }; /* of `check`: enough to name a key to people */

typedef struct StoreKey {
    guint8 master[STORE_SECRET_SIZE];
    guint8 sealing[STORE_SECRET_SIZE];
    char check[HASH_SIZE];    /* kept in the store, to recognise the key without revealing it */
    struct StoreKey *earlier; /* what this process used before it; or NULL */
} StoreKey;
void key_clear(StoreKey *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StoreKey, key_clear)

/* The files beside the key file `path`. The caller frees each. */
char *key_next_path(const char *path);
char *key_retired_path(const char *path, const char *check);

/* For a new key: reads the file, which is made first if there is none. */
bool key_load_or_create(StoreKey *self, const char *path, GError **error);
/* For existing data, called `what` in errors: the file, or one beside it, must hold the key that gave
 * `check`. */
bool key_load_matching(StoreKey *self, const char *path, const char *check, const char *what, GError **error);
/* If the store's key, which gave `check`, is in the next file, this moves it to `path`. It only warns if it
 * cannot. */
void key_settle_files(const char *path, const char *check);

void key_derive(const StoreKey *self, const char *purpose, guint8 secret[STORE_SECRET_SIZE]);
/* sealing.c. NULL if `sealed` does not open with `from`. */
GBytes *key_reseal(const StoreKey *from, const StoreKey *to, const char *context, const void *sealed,
                   size_t size);
