/* Every way to lose a store: it is reported, its backup is safe, and anonymous access stays closed. */
#include "store/backup.h"
#include "store/losses.h"
#include "store/tables/token_cache.h"
#include "support/settings.h"
#include "support/store_fixture.h"
#include "support/store_rows.h"

#include <glib/gstdio.h>

static char *in_folder(const char *folder, const char *name) {
    return g_build_filename(folder, name, NULL);
}

static void copy_file(const char *from, const char *to) {
    g_autofree char *bytes = NULL;
    size_t size = 0;
    ASSERT_OK(g_file_get_contents(from, &bytes, &size, &error) &&
              g_file_set_contents(to, bytes, (gssize)size, &error));
}

static bool is_reported(Store *store) {
    g_autofree char *loss = NULL;
    ASSERT_OK(store_find_loss(store, &loss, &error));
    return loss != NULL;
}

static bool needs_token(Store *store) {
    g_autoptr(TokenCache) cache = token_cache_new(store, NULL);
    bool created = false;
    ASSERT_OK(tokens_ever_created(store, &created, &error));
    g_assert_cmpint(created, ==, token_cache_ever_created(cache));
    return created;
}

static guint count_files(const char *folder, const char *pattern) {
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    guint count = 0;
    for (const char *name; (name = g_dir_read_name(dir));)
        count += g_pattern_match_simple(pattern, name);
    return count;
}

static void drop(TestStore *t) {
    g_autofree char *path = in_folder(t->options.state_dir, "switchboard.db");
    if (t->options.url)
        test_store_postgres("reset");
    else
        g_assert_cmpint(g_unlink(path), ==, 0);
}

static void drop_while_closed(TestStore *t) {
    g_clear_pointer(&t->store, store_close);
    drop(t);
}

static void overwrite(TestStore *t, const char *text) {
    g_clear_pointer(&t->store, store_close);
    g_free(scratch_write(t->options.state_dir, "switchboard.db", text));
}

static void truncate_file(TestStore *t) {
    overwrite(t, "");
}

static void corrupt(TestStore *t) {
    overwrite(t, "This is no database, whatever it once was.");
}

static void delete_rows(TestStore *t) {
    test_store_exec(t->store, "DELETE FROM registrations");
    test_store_exec(t->store, "DELETE FROM tokens");
}

static void check_loss(TestStore *t, void (*lose)(TestStore *t)) {
    g_autofree char *nightly = in_folder(t->folder, "nightly");
    g_autofree char *other = in_folder(t->folder, "other");
    rows_register(t->store, NULL, "db", "d");
    g_free(token_create(t->store, HOLDER_USER, "ana", 0, NULL, NULL));
    ASSERT_OK(store_backup(t->store, nightly, &error));
    g_assert_false(is_reported(t->store));

    /* Twice, since a store that is back can be lost again. */
    for (int accepted = 0; accepted <= 1; accepted++) {
        lose(t);
        store_close(test_store_open(&t->options));
        if (!t->store)
            t->store = test_store_open(&t->options);
        g_assert_true(is_reported(t->store) && needs_token(t->store));
        ASSERT_FAILS(store_backup(t->store, nightly, &error), STORE_ERROR_EXISTS);
        if (accepted) {
            gint64 count = 0;
            ASSERT_OK(store_accept_losses(t->store, &count, &error));
            g_assert_true(count == 1 && !is_reported(t->store) && needs_token(t->store));
            ASSERT_FAILS(store_backup(t->store, nightly, &error), STORE_ERROR_EXISTS);
            ASSERT_OK(store_backup(t->store, other, &error) && store_backup(t->store, other, &error));
        }
        RestoreReport report;
        ASSERT_OK(store_restore(&t->options, nightly, &report, &error));
        g_assert_cmpint(report.live_tokens, ==, 1);
        g_assert_false(is_reported(t->store));
        ASSERT_OK(store_backup(t->store, nightly, &error));
    }
    g_assert_cmpuint(count_files(t->folder, "nightly*"), ==, 1);
}

static void test_dropped(TestStore *t) {
    check_loss(t, drop_while_closed);
}

static void test_dropped_while_open(TestStore *t) {
    check_loss(t, drop);
}

static void test_truncated(TestStore *t) {
    check_loss(t, truncate_file);
}

static void test_corrupt(TestStore *t) {
    check_loss(t, corrupt);
}

static void test_rows_deleted(TestStore *t) {
    check_loss(t, delete_rows);
}

static void test_removal_is_no_loss(TestStore *t) {
    g_autofree char *nightly = in_folder(t->folder, "nightly");
    BackendKey key = rows_register(t->store, NULL, "db", "d");
    ASSERT_OK(store_backup(t->store, nightly, &error));
    ASSERT_OK(registration_remove(t->store, key.registration, NULL, &error));
    g_assert_false(is_reported(t->store));
    ASSERT_OK(store_backup(t->store, nightly, &error) && store_backup(t->store, nightly, &error));
    g_assert_cmpuint(count_files(t->folder, "nightly.earlier-*"), ==, 1);
}

static void test_old_file_put_back(TestStore *t) {
    g_autofree char *old = in_folder(t->folder, "old");
    g_autofree char *nightly = in_folder(t->folder, "nightly");
    g_autofree char *path = g_strdup(store_location(t->store));
    rows_register(t->store, NULL, "db", "d");
    ASSERT_OK(store_backup(t->store, old, &error));
    g_free(token_create(t->store, HOLDER_USER, "ana", 0, NULL, NULL));
    ASSERT_OK(store_backup(t->store, nightly, &error));
    g_clear_pointer(&t->store, store_close);
    copy_file(old, path);

    t->store = test_store_open(&t->options);
    g_assert_true(needs_token(t->store));
    ASSERT_OK(store_backup(t->store, nightly, &error));
    g_assert_cmpuint(count_files(t->folder, "nightly.earlier-*"), ==, 1);
}

/* It has never seen the token, and cannot read the store to learn of it. */
static void test_lost_before_the_token_was_seen(TestStore *t) {
    g_autoptr(TokenCache) running = token_cache_new(t->store, NULL);
    g_assert_false(token_cache_ever_created(running));
    Store *command = test_store_open(&t->options);
    g_free(token_create(command, HOLDER_USER, "ana", 0, NULL, NULL));
    store_close(command);
    drop(t);
    g_assert_true(token_cache_ever_created(running));
}

static void test_replicas(TestStore *t) {
    g_autofree char *second = in_folder(t->folder, "second");
    g_autofree char *third = in_folder(t->folder, "third");
    StoreOptions options = t->options;
    options.state_dir = second;
    Store *replica = test_store_open(&options);
    g_free(token_create(replica, HOLDER_USER, "ana", 0, NULL, NULL));
    store_close(replica);
    drop(t);

    /* A new container has nothing but the key. */
    options.state_dir = third;
    g_autoptr(Store) newcomer = test_store_open(&options);
    g_assert_true(needs_token(newcomer));
    g_assert_true(is_reported(t->store) && is_reported(newcomer));
    gint64 count = 0;
    ASSERT_OK(store_accept_losses(newcomer, &count, &error));
    options.state_dir = second;
    g_autoptr(Store) latecomer = test_store_open(&options);
    g_assert_false(is_reported(latecomer) || is_reported(t->store));
}

static void test_forgotten_url(TestStore *t) {
    g_free(token_create(t->store, HOLDER_USER, "ana", 0, NULL, NULL));
    StoreOptions options = t->options;
    options.url = NULL;
    g_autoptr(Store) local = test_store_open(&options);
    g_assert_true(needs_token(local));
}

static void test_backups_of_other_stores(TestStore *t) {
    g_autofree char *nightly = in_folder(t->folder, "nightly");
    g_autofree char *elsewhere = in_folder(t->folder, "elsewhere");
    StoreOptions options = {.state_dir = elsewhere, .key_file = t->options.key_file};
    g_autoptr(Store) other = test_store_open(&options);
    ASSERT_OK(store_backup(other, nightly, &error));
    ASSERT_FAILS(store_backup(t->store, nightly, &error), STORE_ERROR_EXISTS);

    g_autofree char *format_1 = store_fixture_path(1);
    copy_file(format_1, nightly);
    ASSERT_FAILS(store_backup(t->store, nightly, &error), STORE_ERROR_EXISTS); /* by its key */
}

static void test_schedule_outlives_an_upgrade(TestStore *t) {
    g_autofree char *key_file = store_fixture_write_key(t->folder);
    g_autofree char *format_1 = store_fixture_path(1);
    g_autofree char *path = in_folder(t->folder, "switchboard.db");
    g_autofree char *nightly = in_folder(t->folder, "nightly");
    copy_file(format_1, path);
    copy_file(format_1, nightly);
    StoreOptions options = {.state_dir = t->folder, .key_file = key_file};
    Store *store = test_store_open(&options);
    g_assert_false(is_reported(store));
    ASSERT_OK(store_backup(store, nightly, &error) && store_backup(store, nightly, &error));
    g_assert_cmpuint(count_files(t->folder, "nightly.earlier-*"), ==, 1);
    store_close(store);

    copy_file(format_1, nightly);
    g_assert_cmpint(g_unlink(path), ==, 0);
    g_autoptr(Store) empty = test_store_open(&options);
    ASSERT_FAILS(store_backup(empty, nightly, &error), STORE_ERROR_EXISTS);
}

static void test_unwritable(TestStore *t) {
    ASSERT_OK(store_probe(t->store, 0, &error));
    {
        g_autoptr(Store) other = test_store_open(&t->options);
        g_autoptr(Sql) holder = store_write(other);
        ASSERT_FAILS(store_probe(t->store, 20, &error), STORE_ERROR_BUSY);
    }
    /* The pool hands out the same connection again. */
    test_store_int(t->store,
                   t->options.url ? "SET default_transaction_read_only = on" : "PRAGMA query_only = 1");
    ASSERT_FAILS(store_probe(t->store, 0, &error),
                 (t->options.url ? STORE_ERROR_UNAVAILABLE : STORE_ERROR_UNWRITABLE));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    test_store_add("/dropped", test_dropped);
    test_store_add("/dropped-while-open", test_dropped_while_open);
    test_store_add_sqlite("/truncated", test_truncated);
    test_store_add_sqlite("/corrupt", test_corrupt);
    test_store_add("/rows-deleted", test_rows_deleted);
    test_store_add_sqlite("/removal-is-no-loss", test_removal_is_no_loss);
    test_store_add_sqlite("/old-file-put-back", test_old_file_put_back);
    test_store_add_sqlite("/lost-before-the-token-was-seen", test_lost_before_the_token_was_seen);
    test_store_add_postgres("/replicas", test_replicas);
    test_store_add_postgres("/forgotten-url", test_forgotten_url);
    test_store_add_sqlite("/backups-of-other-stores", test_backups_of_other_stores);
    test_store_add_sqlite("/schedule-outlives-an-upgrade", test_schedule_outlives_an_upgrade);
    test_store_add("/unwritable", test_unwritable);
    return test_store_run();
}
