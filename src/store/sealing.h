/* sealing.h: encrypt text under the store's key, and derive secrets from that key.
 *
 * Threads: any. Nothing here touches the database, so it works during an outage. */
#pragma once
#include "store/store.h"

/* `context` names the place of the value, such as its table and key. Unsealing needs the same one,
 * so a sealed value cannot be moved to another user's row. */
GBytes *store_seal(const Store *store, const char *context, const char *text);
/* NULL if `sealed` was altered, or sealed under another key or context. */
char *store_unseal(const Store *store, const char *context, const void *sealed, size_t size);

enum { STORE_SECRET_SIZE = 32 };

/* A secret for signing: the same in every process of the store, and different for each purpose. */
void store_secret(const Store *store, const char *purpose, guint8 secret[STORE_SECRET_SIZE]);
