/* A new sealing key: for a store in use, for its replicas and backups, and when the rotation is cut short. */
#include "store/all_tables.h"
#include "store/backup.h"
#include "store/rotation.h"
#include "store/tables/credentials.h"
#include "store/tables/ephemeral.h"
#include "support/store_fixture.h"
#include "support/store_rows.h"

#include <glib/gstdio.h>

static char *contents_of(const char *path) {
    char *text = NULL;
    ASSERT_OK(g_file_get_contents(path, &text, NULL, &error));
    return text;
}

static void put_file(const char *path, const char *text) {
    ASSERT_OK(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error));
}

static void rotate(const StoreOptions *options) {
    g_autoptr(Store) store = test_store_open(options);
    g_auto(RotationReport) report = {0};
    ASSERT_OK(store_rotate_key(store, &report, &error));
}

static void populate(Store *store) {
    BackendKey key = rows_register(store, "ana", "notes", "own");
    ASSERT_OK(rows_ingest(store, &key, &error));
}

static void assert_opens(const StoreOptions *options) {
    g_autoptr(Store) store = test_store_open(options);
    rows_assert_ingested(store, &(BackendKey){.definition = "own", .user = "ana"});
}

/* By the columns' names, so that one which is added later and not rotated is noticed. */
static gint64 count_sealed(Store *store) {
    gint64 count = 0;
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(GPtrArray) tables = all_tables_list(sql);
    for (guint i = 0; i < tables->len; i++) {
        const Table *table = tables->pdata[i];
        for (char **column = (char **)table->columns->pdata; *column; column++) {
            g_autofree char *query = g_strdup_printf("SELECT COUNT(%s) FROM %s", *column, table->name);
            if (strstr(*column, "sealed") || g_str_equal(*column, "stderr_tail") ||
                g_str_equal(*column, "entry"))
                count += sql_query_int(sql, query);
        }
    }
    return count;
}

static void test_everything_is_resealed(TestStore *t) {
    EphemeralOptions kept = {.kind = "kept", .seconds = 600};
    ASSERT_OK(ephemeral_put(t->store, &kept, &(EphemeralEntry){"name", "text"}, 1, &error));
    store_fixture_populate(t->store);
    g_autofree char *old_key = contents_of(t->options.key_file);
    g_auto(RotationReport) report = {0};
    ASSERT_OK(store_rotate_key(t->store, &report, &error));
    g_assert_cmpint(report.damaged, ==, 0);
    g_assert_cmpint(report.resealed, ==, count_sealed(t->store));
    g_autofree char *retired = contents_of(report.retired);
    g_assert_cmpstr(retired, ==, old_key);

    g_assert_cmpint(g_unlink(report.retired), ==, 0);
    g_autoptr(Store) fresh = test_store_open(&t->options);
    store_fixture_assert_readable(fresh);
    g_autofree char *text = ephemeral_get(fresh, "kept", "name");
    g_assert_cmpstr(text, ==, "text");
    g_assert_cmpint(test_store_count(fresh, "audit_log WHERE action = 'key.rotate'"), ==, 1);

    put_file(t->options.key_file, old_key);
    ASSERT_FAILS(store_open(&t->options, &error), STORE_ERROR_KEY);
}

/* The files and the store, as a kill leaves them after each step. */
static void test_interrupted(TestStore *t) {
    populate(t->store);
    g_autofree char *old_key = contents_of(t->options.key_file);
    g_autofree char *next = store_prepare_key(t->store, NULL);
    g_autofree char *new_key = contents_of(next);
    assert_opens(&t->options);

    /* The transaction fails at its very end. */
    test_store_exec(t->store, "ALTER TABLE audit_log RENAME TO elsewhere");
    g_auto(RotationReport) report = {0};
    ASSERT_FAILS(store_rotate_key(t->store, &report, &error), STORE_ERROR_FAILED);
    test_store_exec(t->store, "ALTER TABLE elsewhere RENAME TO audit_log");
    assert_opens(&t->options);

    ASSERT_OK(store_rotate_key(t->store, &report, &error));
    for (int linked = 1; linked >= 0; linked--) {
        put_file(next, new_key);
        put_file(t->options.key_file, old_key);
        g_assert_true(linked || g_unlink(report.retired) == 0);
        assert_opens(&t->options);
        g_autofree char *current = contents_of(t->options.key_file);
        g_autofree char *retired = contents_of(report.retired);
        g_assert_cmpstr(current, ==, new_key);
        g_assert_cmpstr(retired, ==, old_key);
        g_assert_false(g_file_test(next, G_FILE_TEST_EXISTS));
    }
    put_file(next, old_key);
    ASSERT_FAILS(store_prepare_key(t->store, &error), STORE_ERROR_KEY);
}

static void test_replica_without_the_key(TestStore *t) {
    populate(t->store);
    g_autofree char *old_key = contents_of(t->options.key_file);
    g_autofree char *own_file = g_build_filename(t->folder, "replica.key", NULL);
    put_file(own_file, old_key);
    StoreOptions options = t->options;
    options.key_file = own_file;
    g_autoptr(Store) replica = test_store_open(&options);
    rotate(&t->options);

    /* It must neither take its backends for damaged, nor write what nobody else can read. */
    BackendKey key = {.definition = "own", .user = "ana"};
    ASSERT_FAILS(registrations_list(replica, &error), STORE_ERROR_KEY);
    ASSERT_FAILS(credential_put(replica, &key, "other", "late", &error), STORE_ERROR_KEY);

    g_autofree char *new_key = contents_of(t->options.key_file);
    g_autofree char *next = g_strconcat(own_file, ".next", NULL);
    put_file(next, new_key);
    rows_assert_ingested(replica, &key);
    ASSERT_OK(credential_put(replica, &key, "other", "late", &error));
    g_autofree char *text = NULL;
    ASSERT_OK(credential_get(t->store, &key, "other", &text, &error));
    g_assert_cmpstr(text, ==, "late");
}

typedef struct {
    Store *store;
    atomic_bool stop;
} Writer;

static void *write_credentials(void *data) {
    Writer *self = data;
    for (int i = 0; i < 5 || !self->stop; i++) {
        g_autofree char *kind = g_strdup_printf("kind %d", i);
        g_autofree char *text = NULL;
        BackendKey key = {.definition = "own"};
        ASSERT_OK(credential_put(self->store, &key, kind, kind, &error));
        ASSERT_OK(credential_get(self->store, &key, "kind 0", &text, &error));
        g_usleep(2000);
    }
    return NULL;
}

static void test_writes_meanwhile(TestStore *t) {
    Writer writer = {t->store, false};
    pthread_t thread;
    ASSERT_OK(thread_start(&thread, write_credentials, &writer, &error));
    for (int i = 0; i < 4; i++)
        rotate(&t->options);
    writer.stop = true;
    pthread_join(thread, NULL);
    g_autoptr(Store) fresh = test_store_open(&t->options);
    g_auto(RotationReport) report = {0};
    ASSERT_OK(store_rotate_key(fresh, &report, &error));
    g_assert_cmpint(report.resealed, >=, 5);
    g_assert_cmpint(report.damaged, ==, 0);
}

static void test_earlier_backup(TestStore *t) {
    populate(t->store);
    g_autofree char *earlier = g_build_filename(t->folder, "earlier", NULL);
    g_autofree char *nightly = g_build_filename(t->folder, "nightly", NULL);
    ASSERT_OK(store_backup(t->store, earlier, &error) && store_backup(t->store, nightly, &error));
    g_auto(RotationReport) report = {0};
    ASSERT_OK(store_rotate_key(t->store, &report, &error));
    ASSERT_OK(store_backup(t->store, nightly, &error));

    RestoreReport restored;
    ASSERT_OK(store_restore(&t->options, earlier, &restored, &error));
    g_assert_cmpint(g_unlink(report.retired), ==, 0);
    assert_opens(&t->options);
    ASSERT_FAILS(store_restore(&t->options, earlier, &restored, &error), STORE_ERROR_KEY);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    test_store_add("/everything-is-resealed", test_everything_is_resealed);
    test_store_add_sqlite("/interrupted", test_interrupted);
    test_store_add("/replica-without-the-key", test_replica_without_the_key);
    test_store_add("/writes-meanwhile", test_writes_meanwhile);
    test_store_add("/earlier-backup", test_earlier_backup);
    return test_store_run();
}
