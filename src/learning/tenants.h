/* tenants.h: who has examples. A tenant is a group that shares what it learns, a user who is in no such
 * group, or "" for all callers who have none, within the store's project.
 *
 * Threads: any. */
#pragma once
#include "catalog/scope.h"
#include "store/store.h"

#define LEARNING_TOPIC "learning" /* some tenant's examples have changed */

#define GROUP_TENANT_PREFIX "group:"

/* The first of `learning_groups` that the caller is in, or else the user. NULL for a user whose name reads as
 * a group's, who must not be able to teach it. The caller frees it. */
char *tenant_of(const Caller *caller, const Config *config);
/* The group's name, or NULL if the tenant is no group. */
const char *tenant_group(const char *tenant);

/* One tenant's examples, as of one moment. */
typedef struct {
    char *tenant;
    gint64 first_id, last_id, count;
} Extent;

/* Of Extent, the most recently taught first. With a `tenant`, at most that one. */
GPtrArray *tenants_list(Store *store, const char *tenant, GError **error);
/* Deletes a tenant's examples and events; if it is NULL, everyone's in every project. */
bool tenants_reset(Store *store, const char *tenant, gint64 *deleted, GError **error);
