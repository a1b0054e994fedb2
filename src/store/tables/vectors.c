#include "store/tables/vectors.h"

#include "store/engine/sql.h"
#include "store/tables/retention.h"

#include <string.h>

enum { HASHES_PER_QUERY = 64 };

GHashTable *vectors_table_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
}

GHashTable *vectors_get(Store *store, const char *model, const char *const *hashes, size_t count,
                        GError **error) {
    g_autoptr(GString) query =
        g_string_new("SELECT hash, vector FROM vectors WHERE model = ?1 AND hash IN (?2");
    for (int i = 1; i < HASHES_PER_QUERY; i++)
        g_string_append_printf(query, ", ?%d", i + 2);
    g_string_append_c(query, ')');

    g_autoptr(GHashTable) found = vectors_table_new();
    g_autoptr(Sql) sql = store_snapshot(store);
    for (size_t first = 0; first < count; first += HASHES_PER_QUERY) {
        SqlValue values[1 + HASHES_PER_QUERY] = {SQL_TEXT(model)};
        for (size_t i = 0; i < HASHES_PER_QUERY; i++) /* the last batch repeats its last hash */
            values[1 + i] = SQL_TEXT(hashes[MIN(first + i, count - 1)]);
        g_autoptr(SqlRows) rows = sql_query_values(sql, query->str, values, G_N_ELEMENTS(values));
        while (sql_next(rows)) {
            size_t size = 0;
            const void *vector = sql_blob(rows, 1, &size);
            g_hash_table_replace(found, g_strdup(sql_text(rows, 0)), g_bytes_new(vector, size));
        }
    }
    return sql_finish(sql, error) ? g_steal_pointer(&found) : NULL;
}

static GHashTable *hashes_in_use(Sql *sql, const BackendKey *key, const char *model) {
    GHashTable *hashes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(SqlRows) rows = sql_query(
        sql, "SELECT hash FROM listing_vectors WHERE definition = ?1 AND user_id = ?2 AND model = ?3",
        SQL_TEXT(key->definition), sql_or_empty(key->user), SQL_TEXT(model));
    while (sql_next(rows))
        g_hash_table_add(hashes, g_strdup(sql_text(rows, 0)));
    return hashes;
}

static void unlink_vector(Sql *sql, const BackendKey *key, const char *model, const char *hash) {
    sql_exec(
        sql,
        "DELETE FROM listing_vectors WHERE definition = ?1 AND user_id = ?2 AND model = ?3 AND hash = ?4",
        SQL_TEXT(key->definition), sql_or_empty(key->user), SQL_TEXT(model), SQL_TEXT(hash));
    sql_exec(sql,
             "DELETE FROM vectors WHERE model = ?1 AND hash = ?2"
             " AND NOT EXISTS (SELECT 1 FROM listing_vectors WHERE model = ?1 AND hash = ?2)",
             SQL_TEXT(model), SQL_TEXT(hash));
}

static void note_written(Sql *sql, const char *model) {
    g_autofree char *setting = g_strdup_printf(MODEL_WRITTEN "%.*s", (int)strcspn(model, "/"), model);
    g_autofree char *now = g_strdup_printf("%" G_GINT64_FORMAT, g_get_real_time());
    sql_exec(sql,
             "INSERT INTO settings (name, plain) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET plain = ?2",
             SQL_TEXT(setting), SQL_TEXT(now));
}

static bool write_vectors(Store *store, const BackendKey *key, const char *model, GHashTable *vectors,
                          bool whole, GError **error) {
    g_autoptr(Sql) sql = store_write_for(store, key);
    g_autoptr(GHashTable) stale = hashes_in_use(sql, key, model);
    g_autoptr(GArray) new_vectors = g_array_new(FALSE, FALSE, sizeof(SqlValue[3]));
    g_autoptr(GArray) new_links = g_array_new(FALSE, FALSE, sizeof(SqlValue[4]));
    GHashTableIter iter;
    void *hash = NULL;
    void *bytes = NULL;
    for (g_hash_table_iter_init(&iter, vectors); g_hash_table_iter_next(&iter, &hash, &bytes);) {
        if (g_hash_table_remove(stale, hash))
            continue;
        SqlValue vector[] = {SQL_TEXT(model), SQL_TEXT(hash), sql_bytes(bytes)};
        SqlValue link[] = {SQL_TEXT(key->definition), sql_or_empty(key->user), SQL_TEXT(model),
                           SQL_TEXT(hash)};
        g_array_append_val(new_vectors, vector);
        g_array_append_val(new_links, link);
    }
    sql_insert_rows(sql, "INSERT INTO vectors (model, hash, vector)", "ON CONFLICT DO NOTHING",
                    (void *)new_vectors->data, new_vectors->len, 3);
    sql_insert_rows(sql, "INSERT INTO listing_vectors (definition, user_id, model, hash)", "",
                    (void *)new_links->data, new_links->len, 4);
    for (g_hash_table_iter_init(&iter, stale); whole && g_hash_table_iter_next(&iter, &hash, NULL);)
        unlink_vector(sql, key, model, hash);
    note_written(sql, model);
    return sql_finish(sql, error);
}

bool vectors_put(Store *store, const BackendKey *key, const char *model, GHashTable *vectors,
                 GError **error) {
    return write_vectors(store, key, model, vectors, true, error);
}

bool vectors_add(Store *store, const BackendKey *key, const char *model, GHashTable *vectors,
                 GError **error) {
    return write_vectors(store, key, model, vectors, false, error);
}
