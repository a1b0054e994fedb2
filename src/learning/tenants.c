#include "learning/tenants.h"

#include "store/engine/sql.h"

#include <string.h>

char *tenant_of(const Caller *caller, const Config *config) {
    for (char **group = config->settings.learning_groups; group && *group; group++)
        if (caller_in_group(caller, config, *group))
            return g_strconcat(GROUP_TENANT_PREFIX, *group, NULL);
    const char *user = caller->user ? caller->user : "";
    return tenant_group(user) ? NULL : g_strdup(user);
}

const char *tenant_group(const char *tenant) {
    return g_str_has_prefix(tenant, GROUP_TENANT_PREFIX) ? tenant + strlen(GROUP_TENANT_PREFIX) : NULL;
}

static void extent_free(void *extent) {
    g_free(((Extent *)extent)->tenant);
    g_free(extent);
}

#define SELECT_EXTENTS "SELECT user_id, MIN(first_id), MAX(last_id), SUM(examples) FROM learning_extents"
#define OF_PROJECT " WHERE project IN ('', ?1)"
#define OF_TENANT OF_PROJECT " AND user_id = ?2"

GPtrArray *tenants_list(Store *store, const char *tenant, GError **error) {
    g_autoptr(GPtrArray) extents = g_ptr_array_new_with_free_func(extent_free);
    g_autoptr(Sql) sql = store_read(store);
    SqlValue project = SQL_TEXT(store_project(store));
    g_autoptr(SqlRows) rows =
        tenant ? sql_query(sql, SELECT_EXTENTS OF_TENANT " GROUP BY user_id", project, SQL_TEXT(tenant))
               : sql_query(sql, SELECT_EXTENTS OF_PROJECT " GROUP BY user_id ORDER BY 3 DESC", project);
    while (sql_next(rows)) {
        Extent extent = {g_strdup(sql_text(rows, 0)), sql_int(rows, 1), sql_int(rows, 2), sql_int(rows, 3)};
        g_ptr_array_add(extents, g_memdup2(&extent, sizeof extent));
    }
    return sql_finish(sql, error) ? g_steal_pointer(&extents) : NULL;
}

static gint64 delete_from(Store *store, Sql *sql, const char *table, const char *tenant) {
    g_autofree char *statement = g_strconcat("DELETE FROM ", table, tenant ? OF_TENANT : "", NULL);
    return tenant ? sql_exec(sql, statement, SQL_TEXT(store_project(store)), SQL_TEXT(tenant))
                  : sql_exec(sql, statement);
}

bool tenants_reset(Store *store, const char *tenant, gint64 *deleted, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    *deleted = delete_from(store, sql, "learning_examples", tenant);
    delete_from(store, sql, "learning_acts", tenant);
    delete_from(store, sql, "learning_extents", tenant);
    sql_notify(sql, LEARNING_TOPIC);
    return sql_finish(sql, error);
}
