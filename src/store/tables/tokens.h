/* tokens.h: the Bearer tokens of users and services. Only their hashes are stored.
 *
 * Writes notify STORE_TOPIC_TOKENS, and commit with their audit record. A server checks tokens through
 * token_cache.h.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

#define TOKEN_PREFIX "sb_"

typedef enum { HOLDER_USER, HOLDER_SERVICE } TokenHolder;

typedef struct {
    char *id; /* public: names the token in lists and for revocation */
    TokenHolder kind;
    char *name; /* of the user or service */
    char *hash;
    gint64 created_at;
    gint64 expires_at; /* 0: never */
    gint64 revoked_at; /* 0: not revoked */
} StoredToken;

void stored_token_free(StoredToken *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoredToken, stored_token_free)

bool stored_token_is_live(const StoredToken *self, gint64 now);
char *token_hash(const char *secret);
/* Run tokens are not stored, so removing a user revokes this id, which stands for all of theirs until then.
 * It holds a hash, since no row may name a removed user. */
#define REMOVAL_MARK_PREFIX "user:"
char *token_removal_mark(const char *user);

/* Returns the secret, "sb_<id>_<random>", which cannot be had again. `id` may be NULL. */
char *token_create(Store *store, TokenHolder kind, const char *name, gint64 expires_at, char **id,
                   GError **error);
/* Of StoredToken, oldest first, the revoked and expired included. */
GPtrArray *tokens_list(Store *store, GError **error);
/* STORE_ERROR_NOT_FOUND for an unknown id. Revoking twice is no error. */
bool token_revoke(Store *store, const char *id, GError **error);
/* Once true, it stays true: through revocation, the removal of users, a restore and the store's loss. */
bool tokens_ever_created(Store *store, bool *created, GError **error);

/* When a whole class of signed keys, which are not stored, was last revoked. A restore leaves
 * these rows alone. `name` must be no token's id. */

bool revocation_get(Store *store, const char *name, gint64 *revoked_at, GError **error); /* 0: never */
bool revocation_renew(Store *store, const char *name, GError **error);
