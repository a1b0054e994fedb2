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

/* Work on the credentials of all backends and users at once. */

/* `stamp` differs after each write. The callback may not use the store. */
typedef void (*SignInFunc)(const BackendKey *key, const char *kind, const char *stamp, void *data);
/* Visits every credential whose kind starts with `prefix`, without unsealing any. */
bool sign_ins_visit(Store *store, const char *prefix, SignInFunc visit, void *data, GError **error);
/* These two commit with an audit record, which names `server_id`. The first is credential_put. */
bool sign_in_put(Store *store, const BackendKey *key, const char *server_id, const char *kind,
                 const char *text, GError **error);
/* Removes the key's credentials of these `kinds`, and the listing that was made with them. */
bool sign_in_remove(Store *store, const BackendKey *key, const char *server_id, const char *const *kinds,
                    GError **error);
