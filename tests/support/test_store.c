#include "support/test_store.h"

typedef struct {
    StoreTest test;
    bool postgres;
} Case;

static struct {
    char *folder;
    char *url;
} server;

static char *run_script(const char *action, const char *folder) {
    const char *argv[] = {SOURCE_DIR "/tests/support/postgres.sh", action, folder, NULL};
    char *output = NULL;
    int status = 0;
    ASSERT_OK(
        g_spawn_sync(NULL, (GStrv)argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output, NULL, &status, &error));
    ASSERT_OK(g_spawn_check_wait_status(status, &error));
    return g_strchomp(output);
}

const char *test_store_postgres_url(void) {
    if (!server.folder) {
        server.folder = run_script("new", NULL);
        server.url = run_script("url", server.folder);
    }
    return server.url;
}

void test_store_postgres(const char *action) {
    test_store_postgres_url();
    g_free(run_script(action, server.folder));
}

Store *test_store_open(const StoreOptions *options) {
    Store *store = NULL;
    ASSERT_OK(store = store_open(options, &error));
    return store;
}

static void run_case(const void *data) {
    const Case *c = data;
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *state_dir = g_build_filename(folder, "state", NULL);
    g_autofree char *key_file = g_build_filename(state_dir, "sealing.key", NULL);
    TestStore t = {.folder = folder, .options = {.state_dir = state_dir, .key_file = key_file}};
    if (c->postgres) {
        test_store_postgres("reset");
        t.options.url = server.url;
    }
    t.store = test_store_open(&t.options);
    c->test(&t);
    g_clear_pointer(&t.store, store_close);
}

static void add(const char *path, StoreTest test, bool postgres) {
    g_autofree char *full = g_strconcat(path, postgres ? "/postgres" : "/sqlite", NULL);
    Case c = {test, postgres};
    g_test_add_data_func_full(full, g_memdup2(&c, sizeof c), run_case, g_free);
}

void test_store_add_sqlite(const char *path, StoreTest test) {
    add(path, test, false);
}

void test_store_add_postgres(const char *path, StoreTest test) {
    add(path, test, true);
}

void test_store_add(const char *path, StoreTest test) {
    add(path, test, false);
    add(path, test, true);
}

int test_store_run(void) {
    int status = g_test_run();
    if (server.folder)
        test_store_postgres("remove");
    return status;
}

void test_store_exec(Store *store, const char *statement) {
    g_autoptr(Sql) sql = store_write(store);
    sql_exec(sql, statement);
    ASSERT_OK(sql_finish(sql, &error));
}

gint64 test_store_int(Store *store, const char *query) {
    g_autoptr(Sql) sql = store_read(store);
    gint64 value = sql_query_int(sql, query);
    ASSERT_OK(sql_finish(sql, &error));
    return value;
}

gint64 test_store_count(Store *store, const char *table_and_condition) {
    g_autofree char *query = g_strconcat("SELECT COUNT(*) FROM ", table_and_condition, NULL);
    return test_store_int(store, query);
}
