/* reranker_cache.h: the Rerankers that one process holds, kept in step with the store.
 *
 * Threads: one refreshes it while any number read. The lock is never held during work. */
#pragma once
#include "learning/reranker.h"

/* Over all tenants, about 40 MB. The tenants that were taught longest ago go without advice. */
enum { MAX_EXAMPLES_HELD = 65536 };

typedef struct RerankerCache RerankerCache;

RerankerCache *reranker_cache_new(void);
void reranker_cache_free(RerankerCache *self);

/* A reference to the tenant's Reranker; NULL if it has none. */
Reranker *reranker_cache_get(RerankerCache *self, const char *tenant);
/* Loads what has changed: of `only`, or of every tenant if it is NULL. It gives up once `stop` is set. */
bool reranker_cache_refresh(RerankerCache *self, Store *store, const ModelSet *models, const char *only,
                            const atomic_bool *stop, GError **error);
