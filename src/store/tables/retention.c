#include "store/tables/retention.h"

#include "store/all_tables.h"
#include "store/private.h"
#include "store/watch.h"

#include <string.h>

enum { BRIEF_WAIT_MS = 2000, LOCKED_WAIT_MS = 20 };

bool retention_renew(Sql *sql, const BackendKey *key, gint64 now) {
    if (key->registration &&
        !sql_query_int(sql, "SELECT 1 FROM registrations WHERE number = ?1", SQL_INT(key->registration)))
        return false;
    sql_exec(sql,
             "INSERT INTO claims (definition, registration, used_at) VALUES (?1, ?2, ?3)"
             " ON CONFLICT (definition, registration) DO UPDATE SET used_at = ?3",
             SQL_TEXT(key->definition), SQL_INT(key->registration), SQL_INT(now));
    return true;
}

static Sql *claim_for(Sql *sql, const BackendKey *key) {
    if (!retention_renew(sql, key, g_get_real_time()))
        sql_fail(sql, STORE_ERROR_NOT_FOUND, "the backend has been removed");
    return sql;
}

Sql *store_write_patiently_for(Store *store, const BackendKey *key) {
    return claim_for(store_write(store), key);
}

Sql *store_write_for(Store *store, const BackendKey *key) {
    Sql *sql = store_write_within(store, atomic_load(&store->locked) ? LOCKED_WAIT_MS : BRIEF_WAIT_MS);
    g_autoptr(GError) failure = sql_copy_error(sql);
    if (g_error_matches(failure, STORE_ERROR, STORE_ERROR_BUSY))
        atomic_store(&store->locked, true);
    return claim_for(sql, key);
}

void retention_sweep_vectors(Sql *sql) {
    sql_exec(sql, "DELETE FROM vectors WHERE NOT EXISTS (SELECT 1 FROM listing_vectors used"
                  " WHERE used.model = vectors.model AND used.hash = vectors.hash)");
    sql_exec(sql,
             "DELETE FROM settings WHERE name LIKE '" MODEL_WRITTEN "%' AND NOT EXISTS"
             " (SELECT 1 FROM vectors WHERE '" MODEL_WRITTEN "' || model || '/' LIKE settings.name || '/%')");
}

static GPtrArray *first_column(Sql *sql, const char *query, SqlValue value) {
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(SqlRows) rows = sql_query(sql, query, value);
    while (sql_next(rows))
        g_ptr_array_add(texts, g_strdup(sql_text(rows, 0)));
    return texts;
}

/* If only users' own registrations still claim the definition, other users' rows serve nobody. */
static void delete_rows_of_other_users(Sql *sql, const GPtrArray *tables, const char *definition) {
    if (sql_query_int(sql,
                      "SELECT 1 FROM claims c LEFT JOIN registrations r ON r.number = c.registration"
                      " WHERE c.definition = ?1 AND COALESCE(r.tier, 'org') <> 'user'",
                      SQL_TEXT(definition)))
        return;
    for (guint i = 0; i < tables->len; i++) {
        const Table *table = tables->pdata[i];
        if (!table_has_column(table, "definition") || !table_has_column(table, "user_id"))
            continue;
        g_autofree char *text =
            g_strdup_printf("DELETE FROM \"%s\" WHERE definition = ?1 AND user_id <> '' AND user_id NOT IN"
                            " (SELECT r.owner FROM claims c JOIN registrations r ON r.number = c.registration"
                            "  WHERE c.definition = ?1)",
                            table->name);
        sql_exec(sql, text, SQL_TEXT(definition));
    }
}

static void forget_unclaimed(Sql *sql, const GPtrArray *definitions) {
    if (definitions->len == 0)
        return;
    g_autoptr(GPtrArray) tables = all_tables_list(sql);
    for (guint i = 0; i < definitions->len; i++) {
        const char *definition = definitions->pdata[i];
        if (sql_query_int(sql, "SELECT 1 FROM claims WHERE definition = ?1", SQL_TEXT(definition)))
            delete_rows_of_other_users(sql, tables, definition);
        else
            all_tables_delete_where(sql, tables, "definition", definition);
    }
    retention_sweep_vectors(sql);
    sql_notify_all(sql); /* any table may have lost rows */
}

void retention_release(Sql *sql, gint64 registration) {
    g_autoptr(GPtrArray) definitions = first_column(
        sql, "DELETE FROM claims WHERE registration = ?1 RETURNING definition", SQL_INT(registration));
    forget_unclaimed(sql, definitions);
}

void retention_expire(Sql *sql, gint64 cutoff) {
    static const char *const caches[] = {"listings", "listing_statuses", "listing_vectors"};
    gint64 pruned = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(caches); i++) {
        g_autofree char *text =
            g_strdup_printf("DELETE FROM %s WHERE definition IN"
                            " (SELECT definition FROM claims GROUP BY definition HAVING MAX(used_at) < ?1)",
                            caches[i]);
        pruned += sql_exec(sql, text, SQL_INT(cutoff));
    }
    if (pruned > 0)
        retention_sweep_vectors(sql);
    g_autoptr(GPtrArray) abandoned =
        first_column(sql, "DELETE FROM claims WHERE registration = 0 AND used_at < ?1 RETURNING definition",
                     SQL_INT(cutoff));
    forget_unclaimed(sql, abandoned);
}

void retention_expire_models(Sql *sql, gint64 cutoff) {
    gint64 latest = sql_query_int(
        sql, "SELECT MAX(CAST(plain AS BIGINT)) FROM settings WHERE name LIKE '" MODEL_WRITTEN "%'");
    /* CASE, because PostgreSQL may evaluate the sides of an AND in any order. */
    g_autoptr(GPtrArray) settings =
        first_column(sql,
                     "DELETE FROM settings WHERE CASE WHEN name LIKE '" MODEL_WRITTEN "%'"
                     " THEN CAST(plain AS BIGINT) END < ?1 RETURNING name",
                     SQL_INT(MIN(cutoff, latest)));
    for (guint i = 0; i < settings->len; i++)
        sql_exec(sql, "DELETE FROM listing_vectors WHERE model = ?1 OR model LIKE ?1 || '/%'",
                 SQL_TEXT((const char *)settings->pdata[i] + strlen(MODEL_WRITTEN)));
    if (settings->len)
        retention_sweep_vectors(sql);
}
