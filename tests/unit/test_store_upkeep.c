/* Keys, upgrades, corruption, backups, and the stores that earlier builds wrote. */
#include "store/all_tables.h"
#include "store/backup.h"
#include "store/migrate.h"
#include "store/tables/token_cache.h"
#include "store/tables/users.h"
#include "support/settings.h"
#include "support/store_fixture.h"
#include "support/store_rows.h"

#include <glib/gstdio.h>

#define NEXT_FORMAT                                                                                        \
    "ALTER TABLE settings ADD COLUMN note TEXT; CREATE TABLE later (n INTEGER); INSERT INTO later VALUES " \
    "(7)"

static GStrv formats_with(const char *script) {
    g_auto(GStrv) built_in = store_formats();
    g_autoptr(GStrvBuilder) formats = g_strv_builder_new();
    g_strv_builder_addv(formats, (const char **)built_in);
    g_strv_builder_add(formats, script);
    return g_strv_builder_end(formats);
}

static StoreOptions options_with(const TestStore *t, GStrv formats) {
    StoreOptions options = t->options;
    options.formats = (const char *const *)formats;
    return options;
}

/* NULL unless exactly one file of the folder matches. */
static char *only_file(const char *folder, const char *pattern) {
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(dir));)
        if (g_pattern_match_simple(pattern, name))
            g_ptr_array_add(found, g_build_filename(folder, name, NULL));
    return found->len == 1 ? g_strdup(found->pdata[0]) : NULL;
}

static int mode_of(const char *path) {
    GStatBuf file;
    g_assert_cmpint(g_stat(path, &file), ==, 0);
    return (int)(file.st_mode & 0777);
}

static char *contents_of(const char *path, size_t *size) {
    char *bytes = NULL;
    ASSERT_OK(g_file_get_contents(path, &bytes, size, &error));
    return bytes;
}

static void test_private_files(TestStore *t) {
    ASSERT_OK(setting_put(t->store, "name", "value", &error));
    g_assert_cmpint(mode_of(t->options.state_dir), ==, 0700);
    static const char *const names[] = {"sealing.key", "switchboard.db", "switchboard.db-wal",
                                        "switchboard.db-shm"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(t->options.state_dir, names[i], NULL);
        g_assert_cmpint(mode_of(path), ==, 0600);
    }
}

static void test_key(TestStore *t) {
    const char *path = t->options.key_file;
    g_autofree char *key = g_strchomp(contents_of(path, NULL));
    g_assert_cmpint(g_unlink(path), ==, 0);
    ASSERT_FAILS(store_open(&t->options, &error), STORE_ERROR_KEY);
    g_assert_false(g_file_test(path, G_FILE_TEST_EXISTS));

    g_autofree char *other_key = g_strnfill(64, 'a');
    g_autofree char *too_long = g_strconcat(key, "00", NULL);
    const char *bad[] = {"", "not a key", key + 2, too_long, other_key};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        ASSERT_OK(g_file_set_contents_full(path, bad[i], -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error));
        ASSERT_FAILS(store_open(&t->options, &error), STORE_ERROR_KEY);
        g_autofree char *after = contents_of(path, NULL);
        g_assert_cmpstr(after, ==, bad[i]);
    }
    g_autofree char *edited_on_windows = g_strconcat("\xEF\xBB\xBF", key, "\r\n", NULL);
    ASSERT_OK(
        g_file_set_contents_full(path, edited_on_windows, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error));
    store_close(test_store_open(&t->options));
}

static void test_upgrade(TestStore *t) {
    BackendKey key = rows_register(t->store, NULL, "db", "d");
    ASSERT_OK(rows_ingest(t->store, &key, &error));
    g_auto(GStrv) broken = formats_with(NEXT_FORMAT "; SELECT no_such_column FROM later");
    StoreOptions options = options_with(t, broken);
    ASSERT_FAILS(store_open(&options, &error), STORE_ERROR_FAILED);
    ASSERT_OK(setting_put(t->store, "still", "writable", &error));
    g_autofree char *unneeded = only_file(t->options.state_dir, "backup.format*");
    g_assert_cmpint(g_unlink(unneeded), ==, 0);

    g_auto(GStrv) formats = formats_with(NEXT_FORMAT);
    options = options_with(t, formats);
    g_autoptr(Store) newer = test_store_open(&options);
    rows_assert_ingested(newer, &key);
    ASSERT_OK(setting_put(newer, "after", "the upgrade", &error));

    g_autoptr(Store) older = test_store_open(&t->options);
    Store *old_builds[] = {t->store, older};
    g_autofree char *new_backup = g_build_filename(t->folder, "new", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(old_builds); i++) {
        rows_assert_ingested(old_builds[i], &key);
        ASSERT_FAILS(setting_put(old_builds[i], "name", "value", &error), STORE_ERROR_NEWER);
        ASSERT_FAILS(store_check(old_builds[i], &error), STORE_ERROR_NEWER);
        ASSERT_FAILS(store_backup(old_builds[i], new_backup, &error), STORE_ERROR_NEWER);
    }
    RestoreReport report;
    ASSERT_OK(store_backup(newer, new_backup, &error));
    ASSERT_FAILS(store_restore(&t->options, new_backup, &report, &error), STORE_ERROR_NEWER);

    g_autofree char *old_backup = only_file(t->options.state_dir, "backup.format*");
    ASSERT_OK(store_restore(&options, old_backup, &report, &error));
    rows_assert_ingested(newer, &key);
    g_assert_cmpint(test_store_count(newer, "settings WHERE name NOT LIKE 'vectors %'"), ==, 1);
    g_assert_cmpint(test_store_count(newer, "later WHERE n = 7"), ==, 1);
}

static void test_garbage_is_set_aside(TestStore *t) {
    g_free(token_create(t->store, HOLDER_USER, "ana", 0, NULL, NULL));
    g_clear_pointer(&t->store, store_close);
    g_free(
        scratch_write(t->options.state_dir, "switchboard.db", "This is no database, but it is somebody's."));
    t->store = test_store_open(&t->options);
    g_autofree char *kept = only_file(t->options.state_dir, "switchboard.db.corrupt-*Z");
    g_autofree char *bytes = contents_of(kept, NULL);
    g_assert_cmpstr(bytes, ==, "This is no database, but it is somebody's.");
    bool created = false;
    ASSERT_OK(tokens_ever_created(t->store, &created, &error));
    g_assert_true(created);
    ASSERT_OK(setting_put(t->store, "name", "value", &error));
}

/* Opening reads few pages, so it misses this. */
static void damage_settings(TestStore *t) {
    gint64 page = test_store_int(t->store, "SELECT rootpage FROM sqlite_schema WHERE name = 'settings'");
    gint64 page_size = test_store_int(t->store, "PRAGMA page_size");
    g_autofree char *path = g_strdup(store_location(t->store));
    g_clear_pointer(&t->store, store_close);
    size_t size = 0;
    g_autofree char *bytes = contents_of(path, &size);
    memset(bytes + (page - 1) * page_size, 0xAB, (size_t)page_size);
    ASSERT_OK(g_file_set_contents(path, bytes, (gssize)size, &error));
    t->store = test_store_open(&t->options);
}

static void test_damage_found_later(TestStore *t) {
    ASSERT_OK(setting_put(t->store, "name", "value", &error));
    g_autofree char *backup = g_build_filename(t->folder, "backup", NULL);
    ASSERT_OK(store_backup(t->store, backup, &error));
    damage_settings(t);
    ASSERT_FAILS(setting_put(t->store, "name", "value", &error), STORE_ERROR_CORRUPT);
    store_close(test_store_open(&t->options));
    g_autofree char *kept = only_file(t->options.state_dir, "switchboard.db.corrupt-*Z");
    g_assert_nonnull(kept);
    ASSERT_OK(setting_put(t->store, "name", "a running process follows", &error));

    damage_settings(t);
    RestoreReport report;
    ASSERT_OK(store_restore(&t->options, backup, &report, &error));
    g_assert_cmpint(test_store_count(t->store, "settings WHERE plain = 'value'"), ==, 1);
    ASSERT_OK(store_check(t->store, &error));
}

static void test_restore_keeps_access_closed(TestStore *t) {
    g_autofree char *no_tokens = g_build_filename(t->folder, "no-tokens", NULL);
    g_autofree char *three_tokens = g_build_filename(t->folder, "three-tokens", NULL);
    ASSERT_OK(store_backup(t->store, no_tokens, &error));
    g_autofree char *id = NULL;
    g_autofree char *revoked = token_create(t->store, HOLDER_USER, "ana", 0, &id, NULL);
    g_autofree char *removed = token_create(t->store, HOLDER_USER, "bo", 0, NULL, NULL);
    g_autofree char *live = token_create(t->store, HOLDER_USER, "cy", 0, NULL, NULL);
    ASSERT_OK(store_backup(t->store, three_tokens, &error));
    ASSERT_OK(token_revoke(t->store, id, &error) && user_remove(t->store, "bo", NULL, &error));
    g_autoptr(TokenCache) running = token_cache_new(t->store, NULL);

    RestoreReport report;
    ASSERT_OK(store_restore(&t->options, no_tokens, &report, &error));
    g_assert_null(token_cache_verify(running, live));
    bool created = false;
    ASSERT_OK(tokens_ever_created(t->store, &created, &error));
    g_assert_true(created);

    ASSERT_OK(store_restore(&t->options, three_tokens, &report, &error));
    g_assert_true(report.live_tokens == 1 && report.kept_revoked == 2);
    g_assert_null(token_cache_verify(running, revoked));
    g_assert_null(token_cache_verify(running, removed));
    g_autoptr(StoredToken) token = token_cache_verify(running, live);
    g_assert_nonnull(token);
}

static void test_bad_backups_change_nothing(TestStore *t) {
    store_fixture_populate(t->store);
    g_autofree char *before = rows_dump_store(t->store);
    g_autofree char *backup = g_build_filename(t->folder, "backup", NULL);
    ASSERT_OK(store_backup(t->store, backup, &error) && store_backup(t->store, backup, &error));
    g_assert_cmpint(mode_of(backup), ==, 0600);
    ASSERT_FAILS(store_backup(t->store, t->options.key_file, &error), STORE_ERROR_EXISTS);
    ASSERT_FAILS(store_backup(t->store, t->folder, &error), STORE_ERROR_EXISTS);
    if (!t->options.url)
        ASSERT_FAILS(store_backup(t->store, store_location(t->store), &error), STORE_ERROR_EXISTS);

    RestoreReport report;
    g_autofree char *elsewhere = g_build_filename(t->folder, "elsewhere", NULL);
    StoreOptions keyless = {.state_dir = elsewhere, .key_file = ""};
    ASSERT_FAILS(store_restore(&keyless, backup, &report, &error), STORE_ERROR_KEY);
    g_assert_false(g_file_test(elsewhere, G_FILE_TEST_EXISTS));
    ASSERT_FAILS(store_restore(&t->options, elsewhere, &report, &error), STORE_ERROR_NOT_FOUND);
    g_autofree char *empty = scratch_write(t->folder, "empty", "");
    ASSERT_FAILS(store_restore(&t->options, empty, &report, &error), STORE_ERROR_INVALID);
    ASSERT_FAILS(store_restore(&t->options, t->options.key_file, &report, &error), STORE_ERROR_CORRUPT);

    /* This one fails only once other tables have been emptied. */
    g_autoptr(DbPool) pool = db_pool_new(&sqlite_engine, backup, 1);
    g_autoptr(Sql) edit = sql_begin(pool, TRANSACTION_WRITE, 0);
    sql_script(edit, "DELETE FROM claims; ALTER TABLE vectors DROP COLUMN vector");
    ASSERT_OK(sql_finish(edit, &error));
    ASSERT_FAILS(store_restore(&t->options, backup, &report, &error), STORE_ERROR_FAILED);
    g_assert_cmpint(truncate(backup, 10000), ==, 0);
    ASSERT_FAILS(store_restore(&t->options, backup, &report, &error), STORE_ERROR_CORRUPT);

    g_autofree char *after = rows_dump_store(t->store);
    g_assert_cmpstr(after, ==, before);
}

static void test_copy_and_back(TestStore *t) {
    StoreOptions local = {.state_dir = t->options.state_dir, .key_file = t->options.key_file};
    g_autoptr(Store) sqlite = test_store_open(&local);
    store_fixture_populate(sqlite);
    g_autofree char *original = rows_dump_store(sqlite);

    RestoreReport report;
    ASSERT_OK(store_copy(sqlite, t->store, &report, &error));
    g_autofree char *copied = rows_dump_store(t->store);
    g_assert_cmpstr(copied, ==, original);
    store_fixture_assert_readable(t->store);
    ASSERT_FAILS(store_copy(sqlite, t->store, &report, &error), STORE_ERROR_EXISTS);

    g_autofree char *backup = g_build_filename(t->folder, "backup", NULL);
    ASSERT_OK(store_backup(t->store, backup, &error));
    gint64 last = test_store_int(t->store, "SELECT MAX(number) FROM registrations");
    g_assert_cmpint(rows_register(t->store, NULL, "next", NULL).registration, >, last);
    rows_register(sqlite, NULL, "undone", "undone");
    ASSERT_OK(store_restore(&local, backup, &report, &error));
    g_autofree char *back = rows_dump_store(sqlite);
    g_assert_cmpstr(back, ==, original);
}

static void assert_holds_rows_of(Store *store, const char *path) {
    g_autoptr(DbPool) pool = db_pool_new(&sqlite_engine, path, 1);
    g_autoptr(Sql) kept = sql_begin(pool, TRANSACTION_SNAPSHOT, SQL_DEFAULT_WAIT_MS);
    g_autofree char *expected = rows_dump(kept, kept);
    g_autoptr(Sql) sql = store_snapshot(store);
    g_autofree char *found = rows_dump(sql, kept);
    g_assert_cmpstr(found, ==, expected);
}

static char *schema_of(const char *path) {
    g_autoptr(DbPool) pool = db_pool_new(&sqlite_engine, path, 1);
    g_autoptr(Sql) sql = sql_begin(pool, TRANSACTION_READ, SQL_DEFAULT_WAIT_MS);
    g_autoptr(SqlRows) rows = sql_query(sql, sqlite_engine.list_columns);
    GString *columns = g_string_new(NULL);
    while (sql_next(rows))
        g_string_append_printf(columns, "%s.%s ", sql_text(rows, 0), sql_text(rows, 1));
    return g_string_free(columns, FALSE);
}

/* As the release that wrote `kept` would have left it. */
static void install_as_it_is(const StoreOptions *options, const char *kept, guint version) {
    if (!options->url) {
        size_t size = 0;
        g_autofree char *bytes = contents_of(kept, &size);
        g_autofree char *path = g_build_filename(options->state_dir, "switchboard.db", NULL);
        ASSERT_OK(g_file_set_contents(path, bytes, (gssize)size, &error));
        return;
    }
    g_auto(GStrv) formats = store_formats();
    g_autoptr(DbPool) file = db_pool_new(&sqlite_engine, kept, 1);
    g_autoptr(DbPool) server = db_pool_new(&postgres_engine, options->url, 1);
    g_autoptr(Sql) from = sql_begin(file, TRANSACTION_SNAPSHOT, SQL_DEFAULT_WAIT_MS);
    g_autoptr(Sql) to = sql_begin(server, TRANSACTION_WRITE, SQL_DEFAULT_WAIT_MS);
    migrate_apply(to, formats, 0, version);
    all_tables_copy(from, to, NULL);
    ASSERT_OK(sql_finish(to, &error));
}

static void check_kept_store(TestStore *t, guint version, bool as_backup) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *kept = store_fixture_path(version);
    g_autofree char *key_file = store_fixture_write_key(folder);
    StoreOptions options = {.state_dir = folder, .url = t->options.url, .key_file = key_file};
    if (options.url)
        test_store_postgres("reset");
    RestoreReport report;
    if (as_backup)
        ASSERT_OK(store_restore(&options, kept, &report, &error));
    else
        install_as_it_is(&options, kept, version);

    g_autoptr(Store) store = test_store_open(&options);
    ASSERT_OK(store_check(store, &error));
    assert_holds_rows_of(store, kept);
    store_fixture_assert_readable(store);
    g_assert_cmpint(test_store_count(store, "store_header WHERE store_id <> ''"), ==, 1);
    if (options.url)
        return;
    /* This fails if a format's tables were edited, where a new format was due. */
    g_autofree char *upgraded = schema_of(store_location(store));
    g_autofree char *fresh = schema_of(store_location(t->store));
    g_assert_cmpstr(upgraded, ==, fresh);
}

static void test_kept_stores(TestStore *t) {
    g_auto(GStrv) formats = store_formats();
    for (guint version = 1; version <= g_strv_length(formats); version++) {
        g_autofree char *kept = store_fixture_path(version);
        if (!g_file_test(kept, G_FILE_TEST_EXISTS)) {
            g_assert_cmpuint(version, ==, g_strv_length(formats)); /* only the newest may be unreleased */
            continue;
        }
        check_kept_store(t, version, false);
        check_kept_store(t, version, true);
    }
}

int main(int argc, char **argv) {
    if (argc == 2 && g_str_equal(argv[1], "--write-fixture")) {
        store_fixture_write();
        return 0;
    }
    g_test_init(&argc, &argv, NULL);
    test_store_add_sqlite("/private-files", test_private_files);
    test_store_add("/key", test_key);
    test_store_add("/upgrade", test_upgrade);
    test_store_add_sqlite("/garbage-is-set-aside", test_garbage_is_set_aside);
    test_store_add_sqlite("/damage-found-later", test_damage_found_later);
    test_store_add("/restore-keeps-access-closed", test_restore_keeps_access_closed);
    test_store_add("/bad-backups-change-nothing", test_bad_backups_change_nothing);
    test_store_add_postgres("/copy-and-back", test_copy_and_back);
    test_store_add("/kept-stores", test_kept_stores);
    return test_store_run();
}
