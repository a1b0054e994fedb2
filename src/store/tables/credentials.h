/* credentials.h: secrets for reaching a backend, sealed at rest.
 *
 * `kind` tells apart those of one backend and user, such as "oauth-tokens" and "oauth-client".
 * Writes notify STORE_TOPIC_CREDENTIALS.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

/* `*text` is the caller's, and NULL if there is no such credential. */
bool credential_get(Store *store, const BackendKey *key, const char *kind, char **text, GError **error);
bool credential_put(Store *store, const BackendKey *key, const char *kind, const char *text, GError **error);
/* For a refresh: STORE_ERROR_NOT_FOUND if a sign-out or the user's removal came first. */
bool credential_replace(Store *store, const BackendKey *key, const char *kind, const char *text,
                        GError **error);
/* A NULL `kind` removes every kind. Absent is no error. */
bool credential_remove(Store *store, const BackendKey *key, const char *kind, GError **error);
