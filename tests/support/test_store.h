/* test_store.h: an empty store for one test, on either engine.
 *
 * A program starts one PostgreSQL, when a test first needs it, and empties it for each test. */
#pragma once
#include "base/sync.h"
#include "store/engine/sql.h"
#include "support/scratch.h"

typedef struct {
    Scratch *folder;
    StoreOptions options; /* open it again for a second process's view */
    Store *store;         /* a test may close it and leave NULL */
} TestStore;

typedef void (*StoreTest)(TestStore *t);

void test_store_add(const char *path, StoreTest test); /* as `path`/sqlite and `path`/postgres */
void test_store_add_sqlite(const char *path, StoreTest test);
void test_store_add_postgres(const char *path, StoreTest test);
int test_store_run(void); /* g_test_run, and then removes PostgreSQL */

Store *test_store_open(const StoreOptions *options);
void test_store_postgres(const char *action); /* see postgres.sh */
const char *test_store_postgres_url(void);

void test_store_exec(Store *store, const char *statement);
gint64 test_store_int(Store *store, const char *query);
gint64 test_store_count(Store *store, const char *table_and_condition);

/* Asserts that a call which sets the variable `error` succeeds, or fails with a StoreError. */
#define ASSERT_OK(call)                 \
    do {                                \
        g_autoptr(GError) error = NULL; \
        bool succeeded = (call);        \
        g_assert_no_error(error);       \
        g_assert_true(succeeded);       \
    } while (0)
#define ASSERT_FAILS(call, code)                  \
    do {                                          \
        g_autoptr(GError) error = NULL;           \
        bool succeeded = (call);                  \
        g_assert_error(error, STORE_ERROR, code); \
        g_assert_false(succeeded);                \
    } while (0)
#define ASSERT_SOON(condition)                                          \
    for (Deadline soon = deadline_in(30); !(condition); g_usleep(2000)) \
    g_assert_false(deadline_passed(soon))
