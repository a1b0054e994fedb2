/* sign_ins.h: work on the credentials of all backends and users at once.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

/* `stamp` differs after each write. The callback may not use the store. */
typedef void (*SignInFunc)(const BackendKey *key, const char *stamp, void *data);
/* Visits every credential of one kind, without unsealing any. */
bool sign_ins_visit(Store *store, const char *kind, SignInFunc visit, void *data, GError **error);
/* Removes the key's credentials, and the listing that was made with them. */
bool sign_in_remove(Store *store, const BackendKey *key, GError **error);
