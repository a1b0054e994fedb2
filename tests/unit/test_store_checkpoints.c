/* SQLite's WAL-reset race is too narrow to provoke. So this watches SQLite's own locks for what rules it out:
 * no checkpoint starts unless a connection that commits nothing holds the write lock. */
#include "support/settings.h"
#include "support/test_store.h"

#include <glib/gstdio.h>
#include <sqlite3.h>

enum { WRITE_LOCK = 0, CHECKPOINT_LOCK = 1 }; /* sqlite.org/walformat.html */
enum { WRITERS = 3, WRITES = 40, VALUE_BYTES = 256 << 10 };

static sqlite3_vfs *real_vfs;
static sqlite3_io_methods real_methods, watched_methods;
static _Thread_local bool holds_write_lock;
static atomic_int guarded, unguarded;

static int lock_index(sqlite3_file *file, int offset, int count, int flags) {
    int status = real_methods.xShmLock(file, offset, count, flags);
    if (status != SQLITE_OK || !(flags & SQLITE_SHM_EXCLUSIVE) || count != 1)
        return status;
    if (offset == WRITE_LOCK)
        holds_write_lock = flags & SQLITE_SHM_LOCK;
    if (offset == CHECKPOINT_LOCK && flags & SQLITE_SHM_LOCK)
        atomic_fetch_add(holds_write_lock ? &guarded : &unguarded, 1);
    return status;
}

static int open_file(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *name, sqlite3_file *file, int flags,
                     int *out) {
    int status = real_vfs->xOpen(real_vfs, name, file, flags, out);
    if (status != SQLITE_OK || !(flags & SQLITE_OPEN_MAIN_DB))
        return status;
    if (!watched_methods.xShmLock) { /* the first file is opened before any thread starts */
        real_methods = watched_methods = *file->pMethods;
        watched_methods.xShmLock = lock_index;
    }
    file->pMethods = &watched_methods;
    return status;
}

/* With a Store of its own, as another process has. */
static void *write_much(void *options) {
    g_autoptr(Store) store = test_store_open(options);
    for (int i = 0; i < WRITES; i++) {
        g_autofree char *value = g_strnfill(VALUE_BYTES, 'x');
        ASSERT_OK(setting_put_sealed(store, "name", value, &error));
    }
    return NULL;
}

static void test_checkpoints_exclude_writers(TestStore *t) {
    pthread_t threads[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        ASSERT_OK(thread_start(&threads[i], write_much, &t->options, &error));
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    g_assert_cmpint(guarded, >, 2);
    g_assert_cmpint(unguarded, ==, 0);

    g_autofree char *log = g_strconcat(store_location(t->store), "-wal", NULL);
    GStatBuf file;
    g_assert_cmpint(g_stat(log, &file), ==, 0);
    g_assert_cmpint(file.st_size, <, (gint64)WRITERS * WRITES * VALUE_BYTES * 2 / 3);
    ASSERT_OK(store_check(t->store, &error));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    static sqlite3_vfs watched;
    real_vfs = sqlite3_vfs_find(NULL);
    watched = *real_vfs;
    watched.zName = "watched";
    watched.xOpen = open_file;
    g_assert_cmpint(sqlite3_vfs_register(&watched, 1), ==, SQLITE_OK);
    test_store_add_sqlite("/checkpoints-exclude-writers", test_checkpoints_exclude_writers);
    return test_store_run();
}
