/* dashboard_key.h: the key in the dashboard's private link. It is signed with a secret of the store, so it
 * opens the dashboard of every process on that store until it expires, and nothing else. */
#pragma once
#include "store/store.h"

#define DASHBOARD_KEY_DAYS 7

/* The caller frees it. */
char *dashboard_key_new(const Store *store, double days);
bool dashboard_key_is_valid(const Store *store, const char *key); /* `key` may be NULL */
