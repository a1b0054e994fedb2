#include "store/tables/revocations.h"

#include "store/engine/sql.h"

bool revocation_get(Store *store, const char *name, gint64 *revoked_at, GError **error) {
    g_autoptr(Sql) sql = store_read(store);
    *revoked_at =
        sql_query_int(sql, "SELECT revoked_at FROM revocations WHERE token_id = ?1", SQL_TEXT(name));
    return sql_finish(sql, error);
}

bool revocation_renew(Store *store, const char *name, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    sql_exec(sql,
             "INSERT INTO revocations (token_id, revoked_at) VALUES (?1, ?2)"
             " ON CONFLICT (token_id) DO UPDATE SET revoked_at = ?2",
             SQL_TEXT(name), SQL_INT(g_get_real_time()));
    return sql_finish(sql, error);
}
