/* sign_on.h: single sign-on. Checks the access tokens of the company's identity provider.
 *
 * A token that has passed is remembered by its hash, so later requests cost no signature. It is forgotten
 * when it expires, its key is withdrawn or the settings change.
 *
 * Ownership: borrows the Store.
 * Threads:   any. A token with an unknown key waits for the provider. */
#pragma once
#include "auth/claims.h"
#include "config/config.h"
#include "store/store.h"

typedef struct SignOn SignOn;

/* `own_url` stands in while the config has no `public_url`. */
SignOn *sign_on_new(Store *store, const char *own_url);
void sign_on_free(SignOn *self);

/* Starts or stops fetching keys, as the config says. Gives whether it has ever had a provider. */
bool sign_on_follow(SignOn *self, const Config *config);
/* Where hosts reach us, with no slash at the end. */
const char *sign_on_base_url(const SignOn *self, const Config *config);
/* The config must have `auth`. Sets `is_new` unless the token was remembered. Fails as claims.h says, or with
 * SB_ERROR_UNAVAILABLE if only the provider could tell. */
SignedIn *sign_on_verify(SignOn *self, const Config *config, const char *token, bool *is_new, GError **error);
