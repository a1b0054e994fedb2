/* identity.h: who is calling. An Identity borrows its strings. */
#pragma once
#include "service/service.h"
#include "store/tables/token_cache.h"

typedef enum { IDENTITY_ANONYMOUS, IDENTITY_USER, IDENTITY_SERVICE, IDENTITY_RUN } IdentityKind;

typedef struct {
    IdentityKind kind;
    Caller caller;
    const char *token_id; /* of the user's or service's token; for a run, of the one that it was issued to */
} Identity;

/* For `stdio` and the command line, where whoever starts us says who they are. Either may be NULL. */
Identity identity_local(const char *user, const char *channel);
/* Checks a user's, a service's or a run's token, and keeps the identity's strings in `strings`.
 * SB_ERROR_UNAUTHORIZED, or SB_ERROR_FORBIDDEN for a run whose preset its user may not use. */
bool identity_verify(Identity *self, GStringChunk *strings, TokenCache *tokens, const Store *store,
                     const Config *config, const char *bearer, GError **error);
/* Text that is equal for two identities exactly if they may share sessions and handles. The caller frees it.
 */
char *identity_key(const Identity *self);
