#include "support/store_rows.h"

#include "store/all_tables.h"
#include "store/tables/credentials.h"
#include "store/tables/listings.h"
#include "store/tables/vectors.h"

BackendKey rows_register(Store *store, const char *user, const char *id, const char *definition) {
    Registration registration = {.tier = user ? REGISTRATION_USER : REGISTRATION_ORG,
                                 .owner = (char *)user,
                                 .id = (char *)id,
                                 .entry = SAMPLE_ENTRY,
                                 .definition = (char *)definition};
    ASSERT_OK(registration_add(store, &registration, NULL, &error));
    return (BackendKey){.definition = definition, .user = user, .registration = registration.number};
}

bool rows_ingest(Store *store, const BackendKey *key, GError **error) {
    g_autoptr(GHashTable) vectors = vectors_table_new();
    g_hash_table_insert(vectors, g_strdup("shared"), g_bytes_new("\0\xFF\x80", 3));
    g_hash_table_insert(vectors, g_strdup(key->definition), g_bytes_new("own", 3));
    StoredListing listing = {"Use me", "{}", "2025-11-25", SAMPLE_TOOLS, "content", 1700000000000000, NULL};
    StoredStatus status = {"down", "it exited", "password hunter2", 1700000000000001, NULL};
    return vectors_put(store, key, "model", vectors, error) && listing_put(store, key, &listing, error) &&
           listing_status_put(store, key, &status, error) &&
           credential_put(store, key, "oauth", "hunter2", error);
}

void rows_assert_ingested(Store *store, const BackendKey *key) {
    g_autoptr(StoredListing) listing = NULL;
    ASSERT_OK(listing_get(store, key, &listing, &error));
    g_assert_nonnull(listing);
    g_assert_cmpstr(listing->instructions, ==, "Use me");
    g_assert_cmpstr(listing->capabilities, ==, "{}");
    g_assert_cmpstr(listing->era, ==, "2025-11-25");
    g_assert_cmpstr(listing->tools, ==, SAMPLE_TOOLS);
    g_assert_cmpstr(listing->content_hash, ==, "content");
    g_assert_cmpint(listing->listed_at, ==, 1700000000000000);

    g_autoptr(GPtrArray) statuses = NULL;
    ASSERT_OK(statuses = listing_statuses_get(store, key, &error));
    const StoredStatus *status = stored_status_of(statuses, key->user);
    g_assert_nonnull(status);
    g_assert_cmpstr(status->state, ==, "down");
    g_assert_cmpstr(status->error, ==, "it exited");
    g_assert_cmpstr(status->stderr_tail, ==, "password hunter2");

    g_autofree char *credential = NULL;
    ASSERT_OK(credential_get(store, key, "oauth", &credential, &error));
    g_assert_cmpstr(credential, ==, "hunter2");

    const char *hashes[] = {"shared", key->definition, "absent"};
    g_autoptr(GHashTable) vectors = NULL;
    ASSERT_OK(vectors = vectors_get(store, "model", hashes, 3, &error));
    g_assert_cmpuint(g_hash_table_size(vectors), ==, 2);
    GBytes *shared = g_hash_table_lookup(vectors, "shared");
    g_assert_cmpmem(g_bytes_get_data(shared, NULL), g_bytes_get_size(shared), "\0\xFF\x80", 3);
}

void rows_assert_no_orphan(Store *store) {
    static const char *const orphans[] = {
        "claims WHERE registration <> 0 AND registration NOT IN (SELECT number FROM registrations)",
        "listings WHERE definition NOT IN (SELECT definition FROM claims)",
        "listing_statuses WHERE definition NOT IN (SELECT definition FROM claims)",
        "listing_vectors WHERE definition NOT IN (SELECT definition FROM claims)",
        "credentials WHERE definition NOT IN (SELECT definition FROM claims)",
        "vectors WHERE (model, hash) NOT IN (SELECT model, hash FROM listing_vectors)",
        "listing_vectors WHERE (model, hash) NOT IN (SELECT model, hash FROM vectors)",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(orphans); i++)
        if (test_store_count(store, orphans[i]) != 0)
            g_error("orphans in %s", orphans[i]);
}

static char *describe_row(const Table *table, SqlRows *rows) {
    GString *line = g_string_new(table->name);
    for (guint i = 0; i < table->columns->len; i++) {
        SqlValue value = sql_value(rows, (int)i);
        g_autofree char *blob = g_base64_encode(value.data, value.size);
        g_string_append_printf(line, " %d:%" G_GINT64_FORMAT ":%a:%s", value.type, value.integer, value.real,
                               value.type == SQL_TYPE_TEXT ? (const char *)value.data : blob);
    }
    return g_string_free(line, FALSE);
}

static int compare_lines(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char *rows_dump(Sql *sql, Sql *shape) {
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) tables = all_tables_list(shape);
    for (guint i = 0; i < tables->len; i++) {
        const Table *table = tables->pdata[i];
        if (g_str_has_prefix(table->name, "store_") || g_str_equal(table->name, "audit_log"))
            continue;
        g_autoptr(GString) columns = g_string_new(NULL);
        for (char **column = (GStrv)table->columns->pdata; *column; column++) {
            /* An upgrade moves it to a sealed column, where rows_assert_ingested finds it. */
            bool resealed = g_str_equal(table->name, "listing_statuses") && g_str_equal(*column, "error");
            g_string_append_printf(columns, "%s%s", columns->len ? ", " : "", resealed ? "NULL" : *column);
        }
        g_autofree char *query = g_strdup_printf("SELECT %s FROM %s", columns->str, table->name);
        g_autoptr(SqlRows) rows = sql_query(sql, query);
        while (sql_next(rows))
            g_ptr_array_add(lines, describe_row(table, rows));
    }
    g_autoptr(GError) error = sql_copy_error(sql);
    g_assert_no_error(error);
    g_ptr_array_sort(lines, compare_lines);
    g_ptr_array_add(lines, NULL);
    return g_strjoinv("\n", (GStrv)lines->pdata);
}

char *rows_dump_store(Store *store) {
    g_autoptr(Sql) sql = store_snapshot(store);
    return rows_dump(sql, sql);
}
