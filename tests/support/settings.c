#include "support/settings.h"

#include "store/private.h"
#include "store/watch.h"

static char *sealing_context(const char *name) {
    return g_strconcat("setting\n", name, NULL);
}

bool setting_get(Store *store, const char *name, char **value, GError **error) {
    g_autofree char *context = sealing_context(name);
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows =
        sql_query(sql, "SELECT plain, sealed FROM settings WHERE name = ?1", SQL_TEXT(name));
    *value = NULL;
    if (sql_next(rows))
        *value =
            sql_text(rows, 0) ? g_strdup(sql_text(rows, 0)) : store_unseal_column(store, context, rows, 1);
    return sql_finish(sql, error);
}

static bool put(Store *store, const char *name, SqlValue plain, SqlValue sealed, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    sql_exec(sql,
             "INSERT INTO settings (name, plain, sealed) VALUES (?1, ?2, ?3)"
             " ON CONFLICT (name) DO UPDATE SET plain = ?2, sealed = ?3",
             SQL_TEXT(name), plain, sealed);
    sql_notify(sql, STORE_TOPIC_SETTINGS);
    return sql_finish(sql, error);
}

bool setting_put(Store *store, const char *name, const char *value, GError **error) {
    return put(store, name, SQL_TEXT(value), SQL_NULL, error);
}

bool setting_put_sealed(Store *store, const char *name, const char *value, GError **error) {
    g_autofree char *context = sealing_context(name);
    g_autoptr(GBytes) sealed = store_seal(store, context, value);
    return put(store, name, SQL_NULL, sql_bytes(sealed), error);
}

bool setting_remove(Store *store, const char *name, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    if (sql_exec(sql, "DELETE FROM settings WHERE name = ?1", SQL_TEXT(name)))
        sql_notify(sql, STORE_TOPIC_SETTINGS);
    return sql_finish(sql, error);
}
