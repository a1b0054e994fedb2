/* claims.h: what a provider's access token must say, and who it says is calling.
 *
 * Ownership: a SignedIn has counted references.
 * Threads:   immutable. */
#pragma once
#include "auth/jwt.h"
#include "base/sync.h"
#include "config/team/auth.h"

/* Identity.token_id of a provider's token is this, and the id of the client that it was issued to. */
#define SIGN_ON_ID_PREFIX "sso:"

typedef struct {
    RefCount refs;
    char *user;
    char *groups; /* see Caller */
    char *token_id;
    gint64 issued_at, expires_at; /* on the wall clock, in microseconds; the first is 0 if it does not say */
} SignedIn;

/* Checks kind, issuer, audience and time, which need no key. Fails with SB_ERROR_UNAUTHORIZED. */
bool claims_check(const Jwt *jwt, const AuthSettings *auth, const char *audience, GError **error);
/* Once the signature holds. The same error, or SB_ERROR_FORBIDDEN if it lacks a required scope. */
SignedIn *claims_read(const Jwt *jwt, const AuthSettings *auth, GError **error);

SignedIn *signed_in_ref(SignedIn *self);
void signed_in_unref(SignedIn *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SignedIn, signed_in_unref)
