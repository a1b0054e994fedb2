/* dashboard_key.h: the keys that the dashboard's page holds. They are signed with a secret of the store, so
 * they work on every process of that store until they expire or are revoked, and open nothing but the
 * dashboard.
 *
 * A link's key only reads. An admin's also acts, in that admin's name, and lasts no longer than the token for
 * which it was given. */
#pragma once
#include "auth/identity.h"

#define DASHBOARD_KEY_DAYS 7
#define DASHBOARD_ADMIN_HOURS 12

/* A link's. The caller frees it. */
char *dashboard_key_new(Store *store, double days, GError **error);
/* `key` may be NULL. Fails with SB_ERROR_UNAUTHORIZED, or with the store's error if that cannot tell. */
bool dashboard_key_check(Store *store, const char *key, GError **error);
/* Ends every key made so far, admins' too. Like a token's revocation, it outlasts a restore. */
bool dashboard_keys_revoke(Store *store, GError **error);

/* What admins' keys are made and checked with. */
typedef struct {
    Store *store;
    const Verifier *verifier;
    const Config *config;
    const char *shared_token; /* or NULL */
} AdminKeys;

bool dashboard_key_is_admins(const char *key); /* by its form alone; `key` may be NULL */
/* `admin` has no user if the shared token was given. The caller frees it. */
char *dashboard_admin_key_new(const AdminKeys *keys, const Identity *admin, GError **error);
/* Fills in who it is, keeping the strings in `strings`. Fails as dashboard_key_check does. */
bool dashboard_admin_key_check(const AdminKeys *keys, const char *key, Identity *admin, GStringChunk *strings,
                               GError **error);
/* Ends one key that has passed that check, on every process. */
bool dashboard_admin_key_end(Store *store, const char *key, GError **error);
