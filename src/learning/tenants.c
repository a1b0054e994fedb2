#include "learning/tenants.h"

#include "store/engine/sql.h"

const char *tenant_of(const char *user) {
    return user ? user : "";
}

static void extent_free(void *extent) {
    g_free(((Extent *)extent)->tenant);
    g_free(extent);
}

#define SELECT_EXTENTS "SELECT user_id, first_id, last_id, examples FROM learning_tenants"

GPtrArray *tenants_list(Store *store, const char *tenant, GError **error) {
    g_autoptr(GPtrArray) extents = g_ptr_array_new_with_free_func(extent_free);
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows = tenant ? sql_query(sql, SELECT_EXTENTS " WHERE user_id = ?1", SQL_TEXT(tenant))
                                     : sql_query(sql, SELECT_EXTENTS " ORDER BY last_id DESC");
    while (sql_next(rows)) {
        Extent extent = {g_strdup(sql_text(rows, 0)), sql_int(rows, 1), sql_int(rows, 2), sql_int(rows, 3)};
        g_ptr_array_add(extents, g_memdup2(&extent, sizeof extent));
    }
    return sql_finish(sql, error) ? g_steal_pointer(&extents) : NULL;
}

static gint64 delete_from(Sql *sql, const char *table, const char *tenant) {
    g_autofree char *statement =
        g_strconcat("DELETE FROM ", table, tenant ? " WHERE user_id = ?1" : "", NULL);
    return sql_exec_values(sql, statement, &SQL_TEXT(tenant), tenant != NULL);
}

bool tenants_reset(Store *store, const char *tenant, gint64 *deleted, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    *deleted = delete_from(sql, "learning_examples", tenant);
    delete_from(sql, "learning_acts", tenant);
    delete_from(sql, "learning_tenants", tenant);
    sql_notify(sql, LEARNING_TOPIC);
    return sql_finish(sql, error);
}
