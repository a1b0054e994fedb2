/* auth.h: the `auth` section: the company's identity provider, and what its tokens must say.
 *
 * Threads: immutable once read. */
#pragma once
#include "base/hash.h"
#include "config/jsonc.h"
#include "config/variables.h"

/* All is NULL without the section. */
typedef struct {
    char *issuer;
    char *jwks_url; /* NULL: the provider's metadata says */
    char *audience; /* NULL: the URL of /mcp */
    char *user_claim, *groups_claim;
    char *admin_group;           /* or NULL */
    GStrv scopes;                /* what hosts are told to ask for; or NULL */
    GStrv required_scopes;       /* or NULL */
    char fingerprint[HASH_SIZE]; /* of all that a token is judged by, but for the audience */
} AuthSettings;

/* Mistakes fail `document`. */
void auth_settings_read(AuthSettings *self, Document *document, const Variables *variables);
void auth_settings_clear(AuthSettings *self);

/* Whether keys may be fetched from `url`: over HTTPS, or on loopback if the issuer is. */
bool auth_url_is_safe(const char *issuer, const char *url);
/* Providers and their manuals disagree about a final slash, so it does not count. `other` may be NULL. */
bool auth_urls_equal(const char *url, const char *other);
