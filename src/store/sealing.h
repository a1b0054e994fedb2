/* sealing.h: encrypt text under the store's key, and derive secrets from that key.
 *
 * A new sealed column must be listed in rotation.c.
 *
 * Threads: any. */
#pragma once
#include "store/engine/sql.h"

/* `context` names the place of the value, such as its table and key. Unsealing needs the same one, so a
 * sealed value cannot be moved to another user's row. Call it once the write has begun, since until then the
 * key may be rotated. */
GBytes *store_seal(const Store *store, const char *context, const char *text);
/* NULL if the column is, or was altered, or was sealed for another context. If the key has been rotated and
 * the new one is not at hand, the Sql fails too. */
char *store_unseal(Store *store, const char *context, SqlRows *rows, int column);

enum { STORE_SECRET_SIZE = 32 };

/* A secret for signing: the same in every process of the store, and different for each purpose. It needs no
 * database. `age` 0 is that of the current key, 1 that of the key which this process had before, and so on;
 * false if there was none. */
bool store_secret(const Store *store, const char *purpose, guint age, guint8 secret[STORE_SECRET_SIZE]);
