/* token_cache.h: check tokens at once, and keep checking them while the store is unavailable.
 *
 * Each call asks the store whether any token has changed, which is one small read, so a new token
 * works and a revoked one stops at once. If the store cannot answer, the last copy does.
 *
 * Ownership: free it before closing the store. Results are the caller's.
 * Threads:   any. */
#pragma once
#include "store/tables/tokens.h"

typedef struct TokenCache TokenCache;

TokenCache *token_cache_new(Store *store, GError **error);
void token_cache_free(TokenCache *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TokenCache, token_cache_free)

/* NULL if the token is unknown, revoked or expired. */
StoredToken *token_cache_verify(TokenCache *self, const char *secret);
StoredToken *token_cache_find(TokenCache *self, const char *id); /* the same, by id */
/* Catches up with the store, as those two do. */
void token_cache_refresh(TokenCache *self);
/* When the user was last removed, or 0. It asks no store: it is as fresh as the last of the calls above. */
gint64 token_cache_removed_at(TokenCache *self, const char *user);
bool token_cache_ever_created(TokenCache *self);
