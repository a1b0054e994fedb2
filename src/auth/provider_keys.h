/* provider_keys.h: an identity provider's current keys. A thread fetches them every few minutes, and when a
 * token names one that is not here. A copy in the store lets a replica start during the provider's outage.
 *
 * Ownership: borrows the Store. A KeySet that it gives is the caller's reference.
 * Threads:   any. */
#pragma once
#include "auth/jwt.h"
#include "base/sync.h"
#include "config/team/auth.h"
#include "store/store.h"

typedef struct ProviderKeys ProviderKeys;

ProviderKeys *provider_keys_new(Store *store);
void provider_keys_free(ProviderKeys *self);

/* Follows the provider of `auth` from now on, or none, and gives its keys. NULL if there are none yet. It
 * never waits. */
KeySet *provider_keys_follow(ProviderKeys *self, const AuthSettings *auth);

/* One wait for keys that are newer than its beginning. Zero it. */
typedef struct {
    Deadline deadline;
    guint64 fetch;
    bool done; /* the keys last given are that new */
} Renewal;
/* Gives the next keys after `seen` (may be NULL). SB_ERROR_UNAVAILABLE if the provider fails, or has not
 * answered within a few seconds. */
KeySet *provider_keys_renew(ProviderKeys *self, const AuthSettings *auth, const KeySet *seen,
                            Renewal *renewal, GError **error);
