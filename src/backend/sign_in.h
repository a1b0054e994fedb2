/* sign_in.h: oauth/flow.h for an entry and a user (NULL: the operator). It chooses the account, and has this
 * process use the outcome at once.
 *
 * Threads: any; calls block. */
#pragma once
#include "backend/backends.h"
#include "backend/oauth/flow.h"

/* As oauth_begin, oauth_finish and oauth_forget. */
char *sign_in_begin(Backends *self, const ServerSpec *spec, const char *user, const char *redirect_uri,
                    GError **error);
bool sign_in_complete(Backends *self, const ServerSpec *spec, const char *user, const OAuthReturn *answer,
                      GError **error);
bool sign_out(Backends *self, const ServerSpec *spec, const char *user, bool *was_signed_in, GError **error);

/* Whether another entry with the same definition, and so the same stored listing, has a sign-in of its own.
 */
bool sign_in_held_by_sibling(Backends *self, const ServerSpec *spec, const char *user);
