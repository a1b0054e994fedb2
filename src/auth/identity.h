/* identity.h: who is calling. An Identity borrows its strings. */
#pragma once
#include "auth/sign_on.h"
#include "service/service.h"
#include "store/tables/token_cache.h"

typedef enum { IDENTITY_ANONYMOUS, IDENTITY_USER, IDENTITY_SERVICE, IDENTITY_RUN } IdentityKind;

typedef struct {
    IdentityKind kind;
    Caller caller;
    const char *token_id; /* of the user's or service's token; for a run, of the one that it was issued to */
    const char *address;  /* the peer's IP address; NULL unless it came over HTTP */
    gint64 expires_at;    /* of a provider's token, on the wall clock; else 0 */
    bool signs_in;        /* it is a provider's token, which this process has just met */
} Identity;

/* What tokens are checked against. `sign_on` may be NULL if no config will have `auth`. */
typedef struct {
    const Store *store;
    TokenCache *tokens;
    SignOn *sign_on;
} Verifier;

/* For `stdio` and the command line, where whoever starts us says who they are. Either may be NULL. */
Identity identity_local(const char *user, const char *channel);
/* Checks a user's, a service's, a run's or the provider's token, and keeps the identity's strings in
 * `strings`. SB_ERROR_UNAUTHORIZED; SB_ERROR_FORBIDDEN for a run whose preset its user may not use; or as
 * sign_on.h. */
bool identity_verify(Identity *self, GStringChunk *strings, const Verifier *verifier, const Config *config,
                     const char *bearer, GError **error);
/* Whether what was issued to a token may go on. A provider's is not stored, so that must be made to expire
 * with it. */
bool identity_token_is_live(const Verifier *verifier, const Config *config, const char *token_id);
/* Whether it is the own token of a member of `admin_group`. */
bool identity_is_admin(const Identity *self, const Config *config);
/* Whether only the identity provider could have issued it. */
bool token_is_providers(const Config *config, const char *bearer);
/* Text that is equal for two identities exactly if they may share sessions and handles. The caller frees it.
 */
char *identity_key(const Identity *self);
