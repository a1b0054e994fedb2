/* grant_cache.h: the store's OAuth sign-ins, mirrored in memory so that no call or search waits for the
 * store.
 *
 * Errors mean that nothing was sent to the backend: SB_ERROR_UNAUTHORIZED if only a new sign-in will help,
 * else SB_ERROR_UNAVAILABLE.
 *
 * Threads: any. */
#pragma once
#include "backend/oauth/grant.h"
#include "base/cancel.h"

typedef struct GrantCache GrantCache;
/* Someone has signed in, out, or in anew; a refresh does not count. Runs on any thread, and may call
 * grant_cache_has. */
typedef void (*GrantCacheFunc)(const BackendKey *key, void *data);

GrantCache *grant_cache_new(Store *store, GrantCacheFunc changed, void *data);
/* Reads who is signed in, and follows the store from then on. Later calls do nothing. */
void grant_cache_start(GrantCache *self);
/* After this, the store's changes are no longer heard of. */
void grant_cache_stop(GrantCache *self);
void grant_cache_free(GrantCache *self);

bool grant_cache_has(GrantCache *self, const BackendKey *key);   /* never blocks */
char *grant_cache_peek(GrantCache *self, const BackendKey *key); /* the same; the token last used, or NULL */
/* Reads one sign-in now, ahead of the store's notice. */
bool grant_cache_reread(GrantCache *self, const BackendKey *key, GError **error);

/* The access token, refreshed first if it is due. `*token` is NULL if this user has not signed in. */
bool grant_cache_token(GrantCache *self, const ServerSpec *spec, const char *user, Cancel *cancel,
                       char **token, GError **error);
/* After a 401: a token other than `refused` (which may be NULL), or else NULL. */
bool grant_cache_renew(GrantCache *self, const ServerSpec *spec, const char *user, const char *refused,
                       Cancel *cancel, char **token, GError **error);
/* After a 403: has the next sign-in ask for these scopes too. False if the last one already did. */
bool grant_cache_want(GrantCache *self, const BackendKey *key, const char *scope);
