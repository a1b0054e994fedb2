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
typedef void (*GrantCacheFunc)(const Account *account, void *data);

GrantCache *grant_cache_new(Store *store, GrantCacheFunc changed, void *data);
/* Reads who is signed in, and follows the store from then on. Later calls do nothing. */
void grant_cache_start(GrantCache *self);
/* After this, the store's changes are no longer heard of. */
void grant_cache_stop(GrantCache *self);
void grant_cache_free(GrantCache *self);

bool grant_cache_has(GrantCache *self, const Account *account);   /* never blocks */
char *grant_cache_peek(GrantCache *self, const Account *account); /* the same; the token last used, or NULL */
GStrv grant_cache_marks(GrantCache *self, const BackendKey *key); /* the same; see KIND_MARK. Never NULL. */
/* The same. Those who have a nameless account for the definition, with NULL for the operator. */
GPtrArray *grant_cache_nameless_users(GrantCache *self, const char *definition);
/* Reads the store now, ahead of its notice. */
void grant_cache_reload(GrantCache *self);

/* Says which entries (of ServerSpec) exist, switched on or not. */
void grant_cache_declare(GrantCache *self, const GPtrArray *specs);
/* The ids of the other entries with this one's definition. Never NULL. */
GStrv grant_cache_siblings(GrantCache *self, const ServerSpec *spec);

/* The access token, refreshed first if it is due. `*token` is NULL if this user has not signed in. */
bool grant_cache_token(GrantCache *self, const ServerSpec *spec, const Account *account, Cancel *cancel,
                       char **token, GError **error);
/* After a 401: a token other than `refused` (which may be NULL), or else NULL. */
bool grant_cache_renew(GrantCache *self, const ServerSpec *spec, const Account *account, const char *refused,
                       Cancel *cancel, char **token, GError **error);
/* After a 403: has the next sign-in ask for these scopes too. False if the last one already did. */
bool grant_cache_want(GrantCache *self, const Account *account, const char *scope);
