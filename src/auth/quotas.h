/* quotas.h: each caller's share of one process, so that a runaway agent cannot starve the rest.
 *
 * A caller is a user, with all their tokens and runs, or a service's token. Anonymous callers cannot be told
 * apart, and have no quota.
 *
 * Threads: any. Its lock is a leaf. */
#pragma once
#include "auth/identity.h"

typedef struct Quotas Quotas;
typedef struct Account Account;

Quotas *quotas_new(void);
void quotas_free(Quotas *self); /* once every share is cleared */

/* One request's place among its caller's. Zero it. */
typedef struct {
    Account *account;
    bool lasting;
} Share;

/* A `lasting` request, such as a subscription, is counted apart from calls. Past a limit it fails with
 * SB_ERROR_LIMIT. */
bool share_take(Share *self, Quotas *quotas, const Identity *identity, const Settings *settings, bool lasting,
                GError **error);
void share_clear(Share *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Share, share_clear)

/* Seconds after which a caller who was refused has earned another request. */
int quota_retry_seconds(const Settings *settings);
