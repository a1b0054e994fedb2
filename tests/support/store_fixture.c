#include "support/store_fixture.h"

#include "store/all_tables.h"
#include "store/backup.h"
#include "store/tables/token_cache.h"
#include "support/settings.h"
#include "support/store_rows.h"

#include <glib/gstdio.h>

#define PUBLIC_TEST_KEY "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\n"

/* By the column's declared type, which only SQLite is asked for. */
static const char *sample_value(Sql *sql, const Table *table, const char *column) {
    g_autoptr(SqlRows) rows = sql_query(sql, "SELECT type FROM pragma_table_info(?1) WHERE name = ?2",
                                        SQL_TEXT(table->name), SQL_TEXT(column));
    g_assert_true(sql_next(rows));
    switch (sql_text(rows, 0)[0]) {
    case 'I':
        return "4000000000 + ?1";
    case 'R':
        return "0.1 + ?1";
    case 'B':
        return "zeroblob(?1)";
    default:
        return "'caf\xC3\xA9 ''' || ?1";
    }
}

/* So that a table which this file does not know is covered from the day that it is added. */
static void fill_empty_tables(Store *store) {
    g_autoptr(Sql) sql = store_write(store);
    g_autoptr(GPtrArray) tables = all_tables_list(sql);
    for (guint i = 0; i < tables->len; i++) {
        const Table *table = tables->pdata[i];
        g_autofree char *any = g_strdup_printf("SELECT 1 FROM %s", table->name);
        if (sql_query_int(sql, any))
            continue;
        g_autoptr(GString) insert = g_string_new(NULL);
        g_string_printf(insert, "INSERT INTO %s SELECT ", table->name);
        for (guint c = 0; c < table->columns->len; c++)
            g_string_append_printf(insert, "%s%s", c ? ", " : "",
                                   sample_value(sql, table, table->columns->pdata[c]));
        for (int row = 1; row <= 3; row++)
            sql_exec(sql, insert->str, SQL_INT(row));
    }
    ASSERT_OK(sql_finish(sql, &error));
}

void store_fixture_populate(Store *store) {
    BackendKey keys[] = {rows_register(store, NULL, "lake", "org"),
                         rows_register(store, "ana", "notes", "own"),
                         {"from-a-file", NULL, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        ASSERT_OK(rows_ingest(store, &keys[i], &error));
    g_autofree char *id = NULL;
    g_free(token_create(store, HOLDER_SERVICE, "bot", 0, &id, NULL));
    ASSERT_OK(token_revoke(store, id, &error));
    g_autofree char *secret = token_create(store, HOLDER_USER, "ana", 0, NULL, NULL);
    ASSERT_OK(setting_put_sealed(store, "ana's token", secret, &error));
    if (!g_str_has_prefix(store_location(store), "postgresql:"))
        fill_empty_tables(store);
}

void store_fixture_assert_readable(Store *store) {
    rows_assert_ingested(store, &(BackendKey){.definition = "org"});
    rows_assert_ingested(store, &(BackendKey){.definition = "own", .user = "ana"});
    g_autoptr(GPtrArray) registrations = registrations_list(store, NULL);
    g_assert_cmpuint(registrations->len, ==, 2);
    g_assert_cmpstr(((Registration *)registrations->pdata[1])->entry, ==, SAMPLE_ENTRY);
    g_autofree char *secret = NULL;
    ASSERT_OK(setting_get(store, "ana's token", &secret, &error));
    g_autoptr(TokenCache) cache = token_cache_new(store, NULL);
    g_autoptr(StoredToken) token = token_cache_verify(cache, secret);
    g_assert_true(token && token_cache_ever_created(cache));
}

char *store_fixture_path(guint version) {
    return g_strdup_printf(SOURCE_DIR "/tests/fixtures/store/format-%u.db", version);
}

char *store_fixture_write_key(const char *folder) {
    char *path = scratch_write(folder, "sealing.key", PUBLIC_TEST_KEY);
    g_assert_cmpint(g_chmod(path, 0600), ==, 0);
    return path;
}

void store_fixture_write(void) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *key_file = store_fixture_write_key(folder);
    g_autoptr(Store) store = test_store_open(&(StoreOptions){.state_dir = folder, .key_file = key_file});
    store_fixture_populate(store);
    g_auto(GStrv) formats = store_formats();
    g_autofree char *path = store_fixture_path(g_strv_length(formats));
    ASSERT_OK(store_backup(store, path, &error));

    g_autoptr(DbPool) pool = db_pool_new(&sqlite_engine, path, 1);
    g_autoptr(Sql) sql = sql_begin(pool, TRANSACTION_READ, SQL_DEFAULT_WAIT_MS);
    sql_script(sql, "PRAGMA page_size = 512; VACUUM"); /* small, for the repository's sake */
    ASSERT_OK(sql_finish(sql, &error));
    g_print("wrote %s\n", path);
}
