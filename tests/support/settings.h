/* settings.h: small named values, for tests that need some row to write.
 *
 * Writes notify STORE_TOPIC_SETTINGS. For a signing secret, see store_secret in sealing.h.
 *
 * Threads: any. */
#pragma once
#include "store/sealing.h"

/* `*value` is the caller's, unsealed, and NULL if the setting is absent. */
bool setting_get(Store *store, const char *name, char **value, GError **error);
bool setting_put(Store *store, const char *name, const char *value, GError **error);
bool setting_put_sealed(Store *store, const char *name, const char *value, GError **error);
bool setting_remove(Store *store, const char *name, GError **error); /* absent is no error */
