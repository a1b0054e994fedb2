#include "store/tables/users.h"

#include "store/all_tables.h"
#include "store/private.h"
#include "store/tables/audit_log.h"
#include "store/tables/retention.h"
#include "store/tables/tokens.h"

static gint64 remove_registrations(Sql *sql, const char *user) {
    for (gint64 removed = 0;; removed++) {
        gint64 number = sql_query_int(
            sql, "SELECT MIN(number) FROM registrations WHERE tier = 'user' AND owner = ?1", SQL_TEXT(user));
        if (!number)
            return removed;
        sql_exec(sql, "DELETE FROM registrations WHERE number = ?1", SQL_INT(number));
        retention_release(sql, number);
    }
}

bool user_remove(Store *store, const char *user, gint64 *rows, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    if (!*user) /* '' marks the rows that everyone shares */
        sql_fail(sql, STORE_ERROR_INVALID, "the user's name is empty");
    sql_set_timeout(sql, SQL_BULK_TIMEOUT_MS);
    sql_exec(sql,
             "INSERT INTO revocations (token_id, revoked_at) SELECT id, ?2 FROM tokens WHERE user_id = ?1"
             " ON CONFLICT DO NOTHING",
             SQL_TEXT(user), SQL_INT(g_get_real_time()));
    g_autofree char *mark = token_removal_mark(user);
    sql_exec(sql,
             "INSERT INTO revocations (token_id, revoked_at) VALUES (?1, ?2)"
             " ON CONFLICT (token_id) DO UPDATE SET revoked_at = ?2",
             SQL_TEXT(mark), SQL_INT(g_get_real_time()));
    revocations_exchange(store, sql);
    g_autoptr(GPtrArray) tables = all_tables_list(sql);
    gint64 removed = all_tables_delete_where(sql, tables, "user_id", user);
    removed += remove_registrations(sql, user);
    g_autofree char *details = g_strdup_printf("{\"rows\":%" G_GINT64_FORMAT "}", removed);
    audit_log_add(sql, &(AuditRecord){.action = "user.remove", .target = user, .details = details});
    losses_count_originals(sql);
    retention_sweep_vectors(sql);
    sql_notify_all(sql);
    if (rows)
        *rows = removed;
    return sql_finish(sql, error);
}
