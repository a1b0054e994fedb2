/* discovery.h: asks an identity provider for its public keys.
 *
 * Threads: any; it blocks. */
#pragma once
#include "auth/jwt.h"
#include "base/cancel.h"

typedef struct {
    KeySet *keys;   /* it may be empty */
    char *document; /* what they were read from */
    double max_age; /* seconds for which the provider says that they may be cached; negative if it does not */
} PublishedKeys;

/* With no `jwks_url`, the provider's metadata names it. `cancel` may be NULL. Declare the result
 * `g_auto(PublishedKeys) published = {0}`. */
bool discovery_fetch_keys(PublishedKeys *self, const char *issuer, const char *jwks_url, Cancel *cancel,
                          GError **error);
void published_keys_clear(PublishedKeys *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PublishedKeys, published_keys_clear)
