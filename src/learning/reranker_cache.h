/* reranker_cache.h: the Advisors that one process holds, kept in step with the store.
 *
 * Threads: one refreshes it while any number read. The lock is never held during work. */
#pragma once
#include "learning/reranker.h"

/* Over all tenants, about 40 MB. The tenants that were taught longest ago go without advice. */
enum { MAX_EXAMPLES_HELD = 65536 };

typedef struct Panel Panel;

Panel *panel_new(void);
void panel_free(Panel *self);

/* A reference to the tenant's Advisor; NULL unless it has one whose record convinces. */
Advisor *panel_advisor(Panel *self, const char *tenant);
/* Loads what has changed: of `only`, or of every tenant if it is NULL. It gives up once `stop` is set. */
bool panel_refresh(Panel *self, Store *store, const ModelSet *models, const char *only,
                   const atomic_bool *stop, GError **error);
