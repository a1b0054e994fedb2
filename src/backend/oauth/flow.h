/* flow.h: signing a user in to a remote backend, and out again.
 *
 * All that the two halves of a sign-in share is in the store, so any process may take the second.
 * Errors have the backend's secrets masked, and do not name the backend.
 *
 * Threads: any; calls block. */
#pragma once
#include "backend/oauth/grant.h"

#define OAUTH_ATTEMPT_SECONDS 600

/* Gives the URL to open in a browser. It replaces any attempt that this account had under way. */
char *oauth_begin(Store *store, const ServerSpec *spec, const Account *account, const char *redirect_uri,
                  GError **error);

/* The query with which the browser came back. Each may be NULL. */
typedef struct {
    const char *state, *code, *iss, *error, *error_description;
} OAuthReturn;
/* Ends the attempt, and stores the tokens. SB_ERROR_NOT_FOUND, with nothing changed, if `state` is not that
 * of a live attempt. */
bool oauth_finish(Store *store, const ServerSpec *spec, const Account *account, const OAuthReturn *answer,
                  GError **error);

/* `*was_signed_in` says whether there was anything to forget. */
bool oauth_forget(Store *store, const ServerSpec *spec, const Account *account, bool *was_signed_in,
                  GError **error);
/* Whether this very answer made the sign-in that is stored. */
bool oauth_was_finished_by(Store *store, const Account *account, const OAuthReturn *answer);
