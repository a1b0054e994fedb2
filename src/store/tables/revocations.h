/* revocations.h: when a whole class of signed keys, which are not stored, was last revoked. A restore leaves
 * these rows alone. `name` must be no token's id.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

bool revocation_get(Store *store, const char *name, gint64 *revoked_at, GError **error); /* 0: never */
bool revocation_renew(Store *store, const char *name, GError **error);
