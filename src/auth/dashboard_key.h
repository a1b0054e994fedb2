/* dashboard_key.h: the key in the dashboard's private link. It is signed with a secret of the store, so it
 * opens the dashboard of every process on that store until it expires or is revoked, and nothing else. */
#pragma once
#include "store/store.h"

#define DASHBOARD_KEY_DAYS 7

/* The caller frees it. */
char *dashboard_key_new(Store *store, double days, GError **error);
/* `key` may be NULL. Fails with SB_ERROR_UNAUTHORIZED, or with the store's error if that cannot tell. */
bool dashboard_key_check(Store *store, const char *key, GError **error);
/* Ends every key made so far. Like a token's revocation, it outlasts a restore. */
bool dashboard_keys_revoke(Store *store, GError **error);
