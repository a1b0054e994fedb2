#include "store/tables/ephemeral.h"

#include "base/text.h"
#include "store/engine/sql.h"
#include "store/sealing.h"

#define WAIT_MS 2000
#define INSERT                                                                   \
    "INSERT INTO parcels (kind, name, definition, user_id, expires_at, sealed) " \
    "VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (kind, name) DO "
#define OVERWRITE "UPDATE SET definition = ?3, user_id = ?4, expires_at = ?5, sealed = ?6"

static char *context_of(const char *kind, const char *name) {
    return g_strjoin("\n", "parcels", kind, name, NULL);
}

bool ephemeral_put(Store *store, const EphemeralOptions *options, const EphemeralEntry *entries, size_t count,
                   GError **error) {
    gint64 now = g_get_real_time();
    g_autoptr(Sql) sql = options->owner.registration ? store_write_for(store, &options->owner)
                                                     : store_write_within(store, WAIT_MS);
    sql_exec(sql, "DELETE FROM parcels WHERE expires_at <= ?1", SQL_INT(now));
    for (size_t i = 0; i < count && sql_ok(sql); i++) {
        g_autofree char *context = context_of(options->kind, entries[i].name);
        g_autoptr(GBytes) sealed = store_seal(store, context, entries[i].text);
        if (!sql_exec(sql, options->once ? INSERT "NOTHING" : INSERT OVERWRITE, SQL_TEXT(options->kind),
                      SQL_TEXT(entries[i].name), sql_or_empty(options->owner.definition),
                      sql_or_empty(options->owner.user),
                      SQL_INT(now + (gint64)(options->seconds * G_USEC_PER_SEC)), sql_bytes(sealed)))
            sql_fail(sql, STORE_ERROR_EXISTS, "it has been used before");
    }
    if (options->max_rows)
        sql_exec(sql,
                 "DELETE FROM parcels WHERE kind = ?1 AND user_id = ?2 AND expires_at <= (SELECT expires_at"
                 " FROM parcels WHERE kind = ?1 AND user_id = ?2 ORDER BY expires_at DESC LIMIT 1 OFFSET ?3)",
                 SQL_TEXT(options->kind), sql_or_empty(options->owner.user), SQL_INT(options->max_rows));
    if (options->max_bytes &&
        sql_query_int(sql, "SELECT CAST(SUM(LENGTH(sealed)) AS BIGINT) FROM parcels WHERE kind = ?1",
                      SQL_TEXT(options->kind)) > options->max_bytes)
        sql_fail(sql, STORE_ERROR_INVALID, "past the limit of %" G_GINT64_FORMAT " MB for all that are kept",
                 options->max_bytes >> 20);
    if (options->max_user_bytes &&
        sql_query_int(
            sql, "SELECT CAST(SUM(LENGTH(sealed)) AS BIGINT) FROM parcels WHERE kind = ?1 AND user_id = ?2",
            SQL_TEXT(options->kind), sql_or_empty(options->owner.user)) > options->max_user_bytes)
        sql_fail(sql, STORE_ERROR_INVALID, "past the limit of %" G_GINT64_FORMAT " MB for one user",
                 options->max_user_bytes >> 20);
    if (options->announce)
        sql_notify(sql, options->kind);
    return sql_finish(sql, error);
}

static char *unseal_row(Store *store, const char *kind, SqlRows *rows) {
    g_autofree char *context = context_of(kind, sql_text(rows, 0));
    return store_unseal(store, context, rows, 1);
}

char *ephemeral_get(Store *store, const char *kind, const char *name) {
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows =
        sql_query(sql, "SELECT name, sealed FROM parcels WHERE kind = ?1 AND name = ?2 AND expires_at > ?3",
                  SQL_TEXT(kind), SQL_TEXT(name), SQL_INT(g_get_real_time()));
    return sql_next(rows) ? unseal_row(store, kind, rows) : NULL;
}

GStrv ephemeral_list(Store *store, const char *kind) {
    GPtrArray *texts = g_ptr_array_new();
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows =
        sql_query(sql, "SELECT name, sealed FROM parcels WHERE kind = ?1 AND expires_at > ?2", SQL_TEXT(kind),
                  SQL_INT(g_get_real_time()));
    while (sql_next(rows)) {
        char *text = unseal_row(store, kind, rows);
        if (text)
            g_ptr_array_add(texts, text);
    }
    return list_finish(texts);
}
