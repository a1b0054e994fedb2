/* tenants.h: who has examples. A tenant is a user, or "" for all callers who have none, within the
 * store's project.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

#define LEARNING_TOPIC "learning" /* some tenant's examples have changed */

const char *tenant_of(const char *user); /* `user` may be NULL */

/* One tenant's examples, as of one moment. */
typedef struct {
    char *tenant;
    gint64 first_id, last_id, count;
} Extent;

/* Of Extent, the most recently taught first. With a `tenant`, at most that one. */
GPtrArray *tenants_list(Store *store, const char *tenant, GError **error);
/* Deletes a tenant's examples and events; if it is NULL, everyone's in every project. */
bool tenants_reset(Store *store, const char *tenant, gint64 *deleted, GError **error);
