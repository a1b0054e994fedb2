/* backup.h: copy every table out of a store or into it, while routers use it.
 *
 * A backup is one SQLite file, whichever engine it came from. Secrets in it stay sealed, and the
 * key is not in it.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

typedef struct {
    gint64 rows;
    gint64 live_tokens;  /* tokens that work afterwards */
    gint64 kept_revoked; /* tokens that the source holds as live, but were revoked since */
} RestoreReport;

/* `path` appears whole or not at all. It replaces an earlier backup of the same store, but no other file.
 * If that one may hold what the store has lost, it is kept under another name. */
bool store_backup(Store *store, const char *path, GError **error);

/* Replaces the contents of the store that `options` names, in one transaction. It is opened only
 * once the backup is known to be whole and to match the key, so that a failed restore on a new
 * machine makes no store with a new key. Revocations, the audit log, the need for a token and the
 * store's key outlive it, and the backends, tokens and credentials that it replaces are first backed up to
 * the state folder. */
bool store_restore(const StoreOptions *options, const char *path, RestoreReport *report, GError **error);

/* The same from one store to another with the same key. STORE_ERROR_EXISTS if `target` already
 * holds registrations, tokens or credentials. */
bool store_copy(Store *source, Store *target, RestoreReport *report, GError **error);
