/* The query layer, and many threads and processes on one store, through crashes and outages. */
#include "store/private.h"
#include "store/tables/token_cache.h"
#include "store/watch.h"
#include "support/settings.h"
#include "support/store_rows.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void test_values(TestStore *t) {
    const char *awkward = "'); DROP TABLE kinds; -- ?1 $1 \\ \xF0\x9F\x94\x8C";
    g_autoptr(Sql) sql = store_write(t->store);
    sql_exec(sql, "CREATE TABLE kinds (id ROW_ID, -- it's a comment\n i INTEGER, r REAL, t TEXT, b BLOB)");
    const char *insert = "INSERT INTO kinds (i, r, t, b) VALUES (?1, ?2, ?3, ?4)";
    sql_exec(sql, insert, SQL_INT(G_MININT64), SQL_REAL(0.1 + 0.2), SQL_TEXT(awkward), SQL_BLOB("\0\xFF", 2));
    sql_exec(sql, insert, SQL_NULL, SQL_NULL, SQL_TEXT(NULL), SQL_NULL);
    sql_exec(sql, insert, SQL_INT(3), SQL_REAL(2), SQL_TEXT("a\xFF"), SQL_BLOB("", 0));
    const char *select = "SELECT i, r, t, b, 'a BLOB?' FROM kinds WHERE id >= ?1 ORDER BY id";
    g_autoptr(SqlRows) rows = sql_query(sql, select, SQL_INT(1));
    size_t size = 0;
    g_assert_true(sql_next(rows) && sql_int(rows, 0) == G_MININT64 && sql_real(rows, 1) == 0.1 + 0.2);
    g_assert_cmpint(sql_query_int(sql, select, SQL_INT(3)), ==, 3); /* the same statement, nested */
    g_assert_cmpstr(sql_text(rows, 2), ==, awkward);
    g_assert_cmpstr(sql_text(rows, 4), ==, "a BLOB?");
    const void *blob = sql_blob(rows, 3, &size);
    g_assert_cmpmem(blob, size, "\0\xFF", 2);
    g_assert_true(sql_next(rows) && !sql_int(rows, 0) && !sql_text(rows, 2) && !sql_blob(rows, 3, &size));
    g_assert_true(sql_next(rows) && sql_blob(rows, 3, &size) && size == 0);
    g_assert_cmpstr(sql_text(rows, 2), ==, "a\xEF\xBF\xBD");
    g_assert_false(sql_next(rows));

    g_autoptr(SqlRows) sums = sql_query(sql, "SELECT SUM(id), AVG(id), 1 < 2 FROM kinds WHERE id < 3");
    g_assert_true(sql_next(sums) && sql_int(sums, 0) == 3 && sql_real(sums, 1) == 1.5 &&
                  sql_int(sums, 2) == 1);
    g_autoptr(SqlRows) unread = sql_query(sql, "UPDATE kinds SET i = 0 RETURNING id");
    for (int i = 0; i < 250; i++) { /* more statements than the cache holds */
        g_autofree char *text = g_strdup_printf("SELECT %d + ?1", i);
        g_assert_cmpint(sql_query_int(sql, text, SQL_INT(1)), ==, i + 1);
    }
    ASSERT_OK(sql_finish(sql, &error));
    g_assert_cmpint(test_store_count(t->store, "kinds WHERE i = 0"), ==, 3);
}

static void test_transactions(TestStore *t) {
    const char *insert = "INSERT INTO settings (name) VALUES ('a')";
    Sql *abandoned = store_write(t->store);
    sql_exec(abandoned, insert);
    sql_free(abandoned);
    g_autoptr(Sql) failing = store_write(t->store);
    g_assert_cmpint(sql_exec(failing, insert), ==, 1);
    sql_exec(failing, insert);
    g_assert_cmpint(sql_exec(failing, "INSERT INTO settings (name) VALUES ('b')"), ==, 0);
    ASSERT_FAILS(sql_finish(failing, &error), STORE_ERROR_FAILED);

    g_autoptr(Sql) snapshot = store_snapshot(t->store);
    g_assert_cmpint(sql_query_int(snapshot, "SELECT COUNT(*) FROM settings"), ==, 0);
    test_store_exec(t->store, insert);
    g_assert_cmpint(sql_query_int(snapshot, "SELECT COUNT(*) FROM settings"), ==, 0);

    g_autoptr(Sql) holder = store_write(t->store);
    g_autoptr(Store) other = test_store_open(&t->options);
    Store *stores[] = {t->store, other};
    for (size_t i = 0; i < G_N_ELEMENTS(stores); i++) {
        g_autoptr(Sql) waiter = store_write_within(stores[i], 20);
        ASSERT_FAILS(sql_finish(waiter, &error), STORE_ERROR_BUSY);
        g_assert_cmpint(test_store_count(stores[i], "settings"), ==, 1);
    }
    ASSERT_OK(sql_finish(holder, &error));
    ASSERT_OK(setting_put(other, "after", "", &error));
}

typedef struct {
    atomic_int settings, tokens, recovered;
} Heard;

static void hear(const char *topic, void *data) {
    Heard *heard = data;
    heard->settings += g_str_equal(topic, STORE_TOPIC_SETTINGS);
    heard->tokens += g_str_equal(topic, STORE_TOPIC_TOKENS);
    heard->recovered += g_str_equal(topic, STORE_TOPIC_RECOVERED);
}

static void test_watch(TestStore *t) {
    g_autoptr(Store) other = test_store_open(&t->options);
    g_free(token_create(other, HOLDER_USER, "before", 0, NULL, NULL));
    Heard heard = {0};
    g_autoptr(StoreWatch) watch = store_watch(t->store, hear, &heard);
    Sql *abandoned = store_write(other);
    sql_notify(abandoned, STORE_TOPIC_TOKENS);
    sql_free(abandoned);
    Deadline without_notices = deadline_in(14); /* less than three of PostgreSQL's fallback polls */
    for (int i = 1; i <= 4; i++) {
        ASSERT_OK(setting_put(other, "name", "value", &error));
        ASSERT_SOON(heard.settings == i);
    }
    g_assert_false(deadline_passed(without_notices));
    g_assert_cmpint(heard.tokens, ==, 0);
}

typedef struct {
    atomic_int calls;
    Cancel released;
} Stuck;

static void get_stuck(const char *topic G_GNUC_UNUSED, void *data) {
    Stuck *stuck = data;
    stuck->calls++;
    cancel_sleep(&stuck->released, NO_DEADLINE);
}

static void test_slow_watch_delays_no_other(TestStore *t) {
    Stuck stuck = {.released = CANCEL_INIT};
    Heard heard = {0};
    g_autoptr(StoreWatch) slow = store_watch(t->store, get_stuck, &stuck);
    g_autoptr(StoreWatch) quick = store_watch(t->store, hear, &heard);
    for (int i = 1; i <= 3; i++) {
        g_free(token_create(t->store, HOLDER_USER, "ana", 0, NULL, NULL));
        ASSERT_SOON(heard.tokens == i && stuck.calls == 1);
    }
    cancel_request(&stuck.released);
    ASSERT_SOON(stuck.calls == 2); /* what it missed comes as one call */
}

static void test_watches_share_a_connection(TestStore *t) {
    Heard heard = {0};
    StoreWatch *watches[20];
    for (size_t i = 0; i < G_N_ELEMENTS(watches); i++)
        watches[i] = store_watch(t->store, hear, &heard);
    ASSERT_OK(setting_put(t->store, "name", "value", &error));
    ASSERT_SOON(heard.settings == G_N_ELEMENTS(watches));
    ASSERT_SOON(test_store_count(t->store, "pg_stat_activity WHERE application_name = 'switchboard'") <= 3);
    for (size_t i = 0; i < G_N_ELEMENTS(watches); i++)
        store_watch_stop(watches[i]);
}

static void test_no_descriptors(TestStore *t) {
    struct rlimit usual;
    g_assert_cmpint(getrlimit(RLIMIT_NOFILE, &usual), ==, 0);
    g_autoptr(Store) other = test_store_open(&t->options);
    g_assert_cmpint(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}), ==, 0);
    g_assert_null(store_open(&t->options, NULL));
    Heard heard = {0};
    g_autoptr(StoreWatch) watch = store_watch(t->store, hear, &heard);
    ASSERT_OK(setting_put(other, "name", "value", &error));
    g_assert_cmpint(setrlimit(RLIMIT_NOFILE, &usual), ==, 0);
    ASSERT_SOON(heard.settings == 1);
}

/* Closes the parent's store, since SQLite's connections must not cross a fork. */
static pid_t spawn(TestStore *t, void (*work)(Store *store, int number), int number) {
    g_clear_pointer(&t->store, store_close);
    pid_t child = fork();
    g_assert_cmpint(child, >=, 0);
    if (child == 0) {
        alarm(60); /* in case the parent fails */
        work(test_store_open(&t->options), number);
        _exit(0);
    }
    return child;
}

static int reap(pid_t child) {
    int status = 0;
    g_assert_cmpint(waitpid(child, &status, 0), ==, child);
    return status;
}

/* Reads and writes in separate transactions, so only the lock keeps an update from being lost. */
static void *count_under_lock(void *store) {
    for (int i = 0; i < 5; i++) {
        g_autoptr(StoreLock) lock = NULL;
        ASSERT_OK(lock = store_lock(store, "../counter", deadline_in(30), &error));
        g_autofree char *marks = NULL;
        ASSERT_OK(setting_get(store, "marks", &marks, &error));
        g_autofree char *more = g_strconcat("x", marks, NULL);
        ASSERT_OK(setting_put_sealed(store, "marks", more, &error));
    }
    return NULL;
}

static void count_in_two_threads(Store *store, int number G_GNUC_UNUSED) {
    pthread_t thread;
    ASSERT_OK(thread_start(&thread, count_under_lock, store, &error));
    count_under_lock(store);
    pthread_join(thread, NULL);
}

static void test_processes_create_and_share(TestStore *t) {
    g_autofree char *fresh = g_build_filename(t->folder, "fresh", NULL);
    g_autofree char *key = g_build_filename(fresh, "key", NULL);
    t->options.state_dir = fresh;
    t->options.key_file = key;
    if (t->options.url)
        test_store_postgres("reset");
    pid_t children[4];
    for (int i = 0; i < 4; i++)
        children[i] = spawn(t, count_in_two_threads, i);
    for (int i = 0; i < 4; i++)
        g_assert_cmpint(reap(children[i]), ==, 0);
    t->store = test_store_open(&t->options);
    g_autofree char *marks = NULL;
    ASSERT_OK(setting_get(t->store, "marks", &marks, &error));
    g_assert_cmpuint(strlen(marks), ==, 40);
}

static void churn(Store *store, int number) {
    g_assert_nonnull(store_lock(store, "ingest", deadline_in(30), NULL));
    for (int i = 0;; i++) {
        g_autofree char *id = g_strdup_printf("b%d-%d", number, i);
        BackendKey key = rows_register(store, NULL, id, id);
        ASSERT_OK(rows_ingest(store, &key, &error));
        ASSERT_OK(i % 2 || registration_remove(store, key.registration, NULL, &error));
    }
}

static void test_kill(TestStore *t) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 5; round++) {
        pid_t child = spawn(t, churn, round);
        t->store = test_store_open(&t->options);
        g_autofree char *started = g_strdup_printf("registrations WHERE id LIKE 'b%d-%%'", round);
        ASSERT_SOON(test_store_count(t->store, started) > 0);
        ASSERT_FAILS(store_lock(t->store, "ingest", 0, &error), STORE_ERROR_BUSY);
        g_clear_pointer(&t->store, store_close);
        g_usleep((gulong)g_rand_int_range(random, 0, 20000));
        kill(child, SIGKILL);
        g_assert_cmpint(WTERMSIG(reap(child)), ==, SIGKILL);

        t->store = test_store_open(&t->options);
        g_autoptr(StoreLock) lock = NULL;
        ASSERT_OK(lock = store_lock(t->store, "ingest", deadline_in(30), &error));
        ASSERT_OK(setting_put(t->store, "name", "the child's last commit is before this", &error));
        ASSERT_OK(store_check(t->store, &error));
        rows_assert_no_orphan(t->store);
        g_assert_cmpint(test_store_count(t->store, "claims"), ==,
                        test_store_count(t->store, "registrations"));
    }
}

typedef struct {
    Store *store;
    BackendKey key;
    pthread_t thread;
} Ingest;

static void *ingest_until_removed(void *data) {
    Ingest *ingest = data;
    g_autoptr(GError) error = NULL;
    while (rows_ingest(ingest->store, &ingest->key, &error))
        continue;
    g_assert_error(error, STORE_ERROR, STORE_ERROR_NOT_FOUND);
    return NULL;
}

static void test_removal_races_ingest(TestStore *t) {
    static const char *const ids[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"};
    g_autoptr(Store) other = test_store_open(&t->options);
    Ingest ingests[G_N_ELEMENTS(ids)];
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ingests[i] = (Ingest){.store = other, .key = rows_register(t->store, NULL, ids[i], ids[i / 2])};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ASSERT_OK(thread_start(&ingests[i].thread, ingest_until_removed, &ingests[i], &error));
    ASSERT_SOON(test_store_count(t->store, "listings") > 0);
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ASSERT_OK(registration_remove(t->store, ingests[i].key.registration, NULL, &error));
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        pthread_join(ingests[i].thread, NULL);
    g_autofree char *left = rows_dump_store(t->store);
    g_assert_cmpstr(left, ==, "");
}

static void test_outage(TestStore *t) {
    Heard heard = {0};
    g_autoptr(StoreWatch) watch = store_watch(t->store, hear, &heard);
    g_autofree char *secret = token_create(t->store, HOLDER_USER, "ana", 0, NULL, NULL);
    g_autoptr(TokenCache) cache = token_cache_new(t->store, NULL);
    g_autoptr(Sql) under_way = store_write(t->store);
    sql_exec(under_way, "INSERT INTO settings (name) VALUES ('lost')");

    test_store_postgres("stop");
    ASSERT_FAILS(sql_finish(under_way, &error), STORE_ERROR_UNAVAILABLE);
    ASSERT_FAILS(setting_put(t->store, "name", "value", &error), STORE_ERROR_UNAVAILABLE);
    ASSERT_FAILS(store_lock(t->store, "any", deadline_in(30), &error), STORE_ERROR_UNAVAILABLE);
    ASSERT_FAILS(store_open(&t->options, &error), STORE_ERROR_UNAVAILABLE);
    g_autoptr(StoredToken) token = token_cache_verify(cache, secret);
    g_assert_nonnull(token);
    g_assert_null(token_cache_verify(cache, "sb_wrong"));

    test_store_postgres("start");
    ASSERT_SOON(setting_put(t->store, "name", "value", NULL));
    ASSERT_SOON(heard.settings == 1 && heard.recovered >= 1);
    g_assert_cmpint(test_store_count(t->store, "settings"), ==, 1);
}

typedef struct {
    Store *store;
    atomic_int rereads;
} Rereader;

static void reread(const char *topic, void *data) {
    Rereader *self = data;
    g_autofree char *value = NULL;
    self->rereads +=
        g_str_equal(topic, STORE_TOPIC_RECOVERED) && setting_get(self->store, "name", &value, NULL);
}

/* So short that the watching thread may miss it, and be done before other callers may try again. */
static void test_short_outage(TestStore *t) {
    Rereader rereader = {.store = t->store};
    g_autoptr(StoreWatch) watch = store_watch(t->store, reread, &rereader);
    g_autofree char *away = g_strconcat(store_location(t->store), ".away", NULL);
    for (int i = 0; i < 3; i++) {
        g_assert_cmpint(rename(store_location(t->store), away), ==, 0);
        ASSERT_FAILS(setting_put(t->store, "name", "value", &error), STORE_ERROR_UNAVAILABLE);
        int before = rereader.rereads;
        g_assert_cmpint(rename(away, store_location(t->store)), ==, 0);
        ASSERT_SOON(rereader.rereads > before);
    }
}

static void test_dropped_and_slow_connections(TestStore *t) {
    g_autoptr(Store) other = test_store_open(&t->options);
    test_store_int(other, "SELECT COUNT(pg_terminate_backend(pid, 10000)) FROM pg_stat_activity"
                          " WHERE application_name = 'switchboard' AND pid <> pg_backend_pid()");
    ASSERT_OK(setting_put(t->store, "name", "value", &error));

    g_autoptr(Sql) slow = store_read_within(t->store, 50);
    sql_exec(slow, "SELECT pg_sleep(20)");
    ASSERT_FAILS(sql_finish(slow, &error), STORE_ERROR_UNAVAILABLE);
    ASSERT_SOON(setting_put(t->store, "name", "value", NULL));
}

static void test_password_stays_secret(TestStore *t) {
    static const char *const passwords[] = {"hunter2", "a@hunter2", "a/hunter2", "hunter2%zz",
                                            "a/b?hunter2=c"};
    for (size_t i = 0; i < G_N_ELEMENTS(passwords); i++) {
        g_autofree char *url =
            g_strconcat("postgresql://ana:", passwords[i], strchr(t->options.url, '@'), NULL);
        g_autoptr(GError) error = NULL;
        g_assert_null(store_open(&(StoreOptions){.state_dir = t->folder, .url = url}, &error));
        g_assert_error(error, STORE_ERROR, (i == 0 ? STORE_ERROR_UNAVAILABLE : STORE_ERROR_INVALID));
        g_assert_null(strstr(error->message, "hunter2"));
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    test_store_add("/values", test_values);
    test_store_add("/transactions", test_transactions);
    test_store_add("/watch", test_watch);
    test_store_add("/slow-watch-delays-no-other", test_slow_watch_delays_no_other);
    test_store_add_postgres("/watches-share-a-connection", test_watches_share_a_connection);
    test_store_add_sqlite("/no-descriptors", test_no_descriptors);
    test_store_add("/processes-create-and-share", test_processes_create_and_share);
    test_store_add("/kill", test_kill);
    test_store_add("/removal-races-ingest", test_removal_races_ingest);
    test_store_add_postgres("/outage", test_outage);
    test_store_add_sqlite("/short-outage", test_short_outage);
    test_store_add_postgres("/password-stays-secret", test_password_stays_secret);
    test_store_add_postgres("/dropped-and-slow-connections", test_dropped_and_slow_connections);
    return test_store_run();
}
