/* refresh.h: renews an access token. A refresh token may work only once, so one thread among all processes
 * does it, and stores the result before anyone uses it. */
#pragma once
#include "backend/oauth/grant.h"
#include "base/cancel.h"

/* Gives a token other than `stale`: the one that someone else has just got, or else a new one. `*token` is
 * NULL if the sign-in is gone or cannot be refreshed. Errors are as in grant_cache.h. */
bool refresh_grant(Store *store, const ServerSpec *spec, const Account *account, const char *stale,
                   Cancel *cancel, char **token, GError **error);
