/* locks.c: flock on SQLite, and advisory locks on PostgreSQL.
 *
 * All of a process's advisory locks share one connection, so that fifty ingests do not use up the
 * server's. A session may take its own lock twice, so threads are kept apart here. Waiting is polling,
 * since neither flock nor a shared connection can wait with a deadline. */
#include "base/backoff.h"
#include "base/sync.h"
#include "store/files.h"
#include "store/private.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE_SECONDS 30
#define SLICE_SECONDS 0.1

#define POLL_BACKOFF ((Backoff){0.001, 0.032})

struct LockTable {
    DbPool *session;      /* PostgreSQL only */
    char *folder;         /* SQLite only */
    pthread_mutex_t lock; /* guards `held` */
    GHashTable *held;     /* the hashes of the names that this process holds or is trying */
};

struct StoreLock {
    LockTable *table;
    char hash[HASH_SIZE];
    char *path;
    int fd;
};

LockTable *lock_table_new(const Store *store) {
    LockTable *self = g_new0(LockTable, 1);
    if (store->engine == &postgres_engine)
        self->session = db_pool_new(store->engine, store->address, 1);
    else
        self->folder = g_build_filename(store->state_dir, "locks", NULL);
    pthread_mutex_init(&self->lock, NULL);
    self->held = g_hash_table_new(g_str_hash, g_str_equal);
    return self;
}

void lock_table_free(LockTable *self) {
    g_clear_pointer(&self->session, db_pool_free);
    g_hash_table_destroy(self->held);
    pthread_mutex_destroy(&self->lock);
    g_free(self->folder);
    g_free(self);
}

static bool enter(StoreLock *self) {
    LOCK(&self->table->lock);
    return !g_hash_table_contains(self->table->held, self->hash) &&
           g_hash_table_add(self->table->held, self->hash);
}

static void leave(StoreLock *self) {
    LOCK(&self->table->lock);
    g_hash_table_remove(self->table->held, self->hash);
}

static bool run_advisory(StoreLock *self, const char *statement, GError **error) {
    g_autoptr(Sql) sql = sql_begin(self->table->session, TRANSACTION_READ, SQL_DEFAULT_WAIT_MS);
    bool granted = sql_query_int(sql, statement, SQL_TEXT(self->hash));
    return sql_finish(sql, error) && granted;
}

static bool try_file(StoreLock *self, GError **error) {
    if (!files_make_folder(self->table->folder, error))
        return false;
    for (;;) {
        self->fd = open(self->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (self->fd < 0)
            return files_fail(error, "create", self->path);
        bool locked = flock(self->fd, LOCK_EX | LOCK_NB) == 0;
        if (!locked && errno != EWOULDBLOCK)
            files_fail(error, "lock", self->path);
        /* The last holder unlinks the file, and a lock on that one excludes nobody. */
        struct stat file;
        if (locked && fstat(self->fd, &file) == 0 && file.st_nlink > 0)
            return true;
        close(self->fd);
        if (!locked)
            return false;
    }
}

/* False with no error if someone else holds it. */
static bool try_once(StoreLock *self, GError **error) {
    if (!enter(self))
        return false;
    bool taken = self->table->session
                     ? run_advisory(self, "SELECT pg_try_advisory_lock(hashtextextended(?1, 0))", error)
                     : try_file(self, error);
    if (!taken)
        leave(self);
    return taken;
}

StoreLock *store_lock(Store *store, const char *name, gint64 deadline, GError **error) {
    StoreLock *self = g_new0(StoreLock, 1);
    self->table = store->locks;
    hash_text(name, self->hash);
    self->path = self->table->folder ? g_build_filename(self->table->folder, self->hash, NULL) : NULL;
    GError *failure = NULL;
    for (guint polls = 0; !try_once(self, &failure); polls++) {
        if (!failure && deadline_passed(deadline))
            failure = g_error_new(STORE_ERROR, STORE_ERROR_BUSY, "store busy: the lock '%s' is held", name);
        if (failure) {
            g_propagate_error(error, failure);
            g_free(self->path);
            g_free(self);
            return NULL;
        }
        cancel_sleep(NULL, deadline_in(backoff_seconds(POLL_BACKOFF, polls)));
    }
    return self;
}

StoreLock *store_lock_patiently(Store *store, const char *name, Cancel *cancel, GError **error) {
    for (Deadline patience = deadline_in(PATIENCE_SECONDS);;) {
        g_autoptr(GError) cause = NULL;
        StoreLock *lock = store_lock(store, name, deadline_in(SLICE_SECONDS), &cause);
        if (lock)
            return lock;
        if (!g_error_matches(cause, STORE_ERROR, STORE_ERROR_BUSY) || deadline_passed(patience) ||
            cancel_requested(cancel)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
    }
}

void store_unlock(StoreLock *self) {
    if (self->table->session) {
        /* If this fails the connection is gone, and the lock with it. */
        run_advisory(self, "SELECT pg_advisory_unlock(hashtextextended(?1, 0))", NULL);
    } else {
        unlink(self->path);
        close(self->fd);
    }
    leave(self);
    g_free(self->path);
    g_free(self);
}
