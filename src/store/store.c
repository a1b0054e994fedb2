/* store.c: the Store's life, and the checks that begin each transaction. Opening is in open.c. */
#include "base/log.h"
#include "store/files.h"
#include "store/migrate.h"
#include "store/private.h"

#include <sodium.h>
#include <sys/statvfs.h>

/* PostgreSQL allows 100 connections by default, and each replica needs a few more than its pool. */
enum { POOL_SIZE = 8 };
enum { WAIT_SLICE_MS = 500, CHECK_WAIT_MS = 3000 };
enum { LEAST_FREE_BYTES = 256 << 10 }; /* about what one server's listing and vectors take */

GQuark store_error_quark(void) {
    return g_quark_from_static_string("switchboard-store");
}

bool store_error_is_passing(const GError *error) {
    return g_error_matches(error, STORE_ERROR, STORE_ERROR_BUSY) ||
           g_error_matches(error, STORE_ERROR, STORE_ERROR_UNAVAILABLE);
}

static char *choose_key_file(const StoreOptions *options, const char *state_dir) {
    const char *path = options->key_file ? options->key_file : g_getenv("SWITCHBOARD_KEY_FILE");
    return path && *path ? g_canonicalize_filename(path, NULL)
                         : g_build_filename(state_dir, "sealing.key", NULL);
}

Store *store_new(const StoreOptions *options, GError **error) {
    if (sodium_init() < 0) {
        g_set_error_literal(error, STORE_ERROR, STORE_ERROR_FAILED, "libsodium cannot start");
        return NULL;
    }
    g_autofree char *server = options->url ? postgres_describe(options->url, error) : NULL;
    if (options->url && !server)
        return NULL;
    Store *self = g_new0(Store, 1);
    self->state_dir = g_canonicalize_filename(options->state_dir, NULL);
    self->engine = server ? &postgres_engine : &sqlite_engine;
    self->address =
        server ? g_strdup(options->url) : g_build_filename(self->state_dir, "switchboard.db", NULL);
    self->location = g_strdup(server ? server : self->address);
    char hash[HASH_SIZE];
    hash_text(self->location, hash);
    g_strlcpy(self->location_hash, hash, sizeof self->location_hash);
    self->key_file = choose_key_file(options, self->state_dir);
    self->formats = options->formats ? g_strdupv((GStrv)options->formats) : store_formats();
    pthread_mutex_init(&self->adopting, NULL);
    self->must_exist = options->must_exist;
    self->pool = db_pool_new(self->engine, self->address, POOL_SIZE);
    self->locks = lock_table_new(self);
    return self;
}

Store *store_open(const StoreOptions *options, GError **error) {
    g_autoptr(Store) self = store_new(options, error);
    if (!self || !store_connect(self, error))
        return NULL;
    losses_log(self);
    self->watcher = store_watcher_start(self, error);
    return self->watcher ? g_steal_pointer(&self) : NULL;
}

void store_hurry(Store *self) {
    atomic_store(&self->hurried, true);
}

void store_close(Store *self) {
    if (self->watcher) /* left set, since its thread reads it until it has ended */
        store_watcher_stop(self->watcher);
    lock_table_free(self->locks);
    db_pool_free(self->pool);
    for (StoreKey *key = self->key, *earlier; key; key = earlier) {
        earlier = key->earlier;
        key_clear(key);
        g_free(key);
    }
    g_strfreev(self->formats);
    g_free(self->key_file);
    g_free(self->state_dir);
    g_free(self->location);
    g_free(self->address);
    g_free(self);
}

const char *store_location(const Store *self) {
    return self->location;
}

const char *store_key_file(const Store *self) {
    return self->key_file;
}

void store_set_project(Store *self, const char *project) {
    g_strlcpy(self->project, project, sizeof self->project);
}

const char *store_project(const Store *self) {
    return self->project;
}

Sql *store_read(Store *store) {
    return store_read_within(store, SQL_DEFAULT_WAIT_MS);
}

Sql *store_read_within(Store *store, int timeout_ms) {
    Sql *sql = sql_begin(store->pool, TRANSACTION_READ, timeout_ms);
    sql_set_timeout(sql, timeout_ms);
    return sql;
}

Sql *store_snapshot(Store *store) {
    return sql_begin(store->pool, TRANSACTION_SNAPSHOT, SQL_DEFAULT_WAIT_MS);
}

/* Another process may have upgraded or replaced the store, or rotated its key, since this one opened it. */
static void check_header(Store *self, Sql *sql) {
    g_autoptr(SqlRows) rows = sql_query(sql, "SELECT version, key_check FROM store_header");
    bool found = sql_next(rows);
    guint known = g_strv_length(self->formats);
    if (found && sql_int(rows, 0) > known) {
        migrate_fail_newer(sql, "store", (guint)sql_int(rows, 0), self->formats);
        g_autoptr(GError) newer = sql_copy_error(sql);
        if (!atomic_exchange(&self->said_newer, true))
            log_warn("%s", newer->message);
    } else if (!found || sql_int(rows, 0) < known) {
        sql_fail(sql, STORE_ERROR_KEY, "the store was replaced by another; restart Switchboard");
    } else {
        store_require_key(self, sql, sql_text(rows, 1));
    }
}

Sql *store_write(Store *store) {
    return store_write_within(store, SQL_DEFAULT_WAIT_MS);
}

/* In slices, since neither engine's wait can be interrupted. */
static Sql *await_turn(Store *store, int wait_ms) {
    for (;; wait_ms -= WAIT_SLICE_MS) {
        g_autoptr(Sql) sql = sql_begin(store->pool, TRANSACTION_WRITE, MIN(wait_ms, WAIT_SLICE_MS));
        g_autoptr(GError) failure = sql_copy_error(sql);
        bool busy = g_error_matches(failure, STORE_ERROR, STORE_ERROR_BUSY);
        if (busy && wait_ms > WAIT_SLICE_MS && !atomic_load(&store->hurried))
            continue;
        if (!busy)
            atomic_store(&store->locked, false);
        return g_steal_pointer(&sql);
    }
}

Sql *store_write_within(Store *store, int wait_ms) {
    Sql *sql = await_turn(store, wait_ms);
    check_header(store, sql);
    return sql;
}

/* SQLite writes its log over itself, so a small change can succeed on a disk that has no room for another. */
static bool is_disk_full(const Store *self) {
    struct statvfs disk;
    return self->engine == &sqlite_engine && statvfs(self->address, &disk) == 0 && disk.f_blocks &&
           (guint64)disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES;
}

bool store_probe(Store *self, int wait_ms, GError **error) {
    g_autoptr(Sql) sql = store_write_within(self, wait_ms);
    if (is_disk_full(self))
        sql_fail(sql, STORE_ERROR_UNWRITABLE, "store unwritable: its disk is full");
    sql_exec(sql, "UPDATE store_header SET probed_at = ?1", SQL_INT(g_get_real_time()));
    return sql_finish(sql, error);
}

bool store_check_pages(Store *self, GError **error) {
    g_autoptr(Sql) sql = store_snapshot(self);
    if (self->engine == &sqlite_engine)
        migrate_check_pages(sql);
    g_autoptr(GError) failure = sql_copy_error(sql);
    if (g_error_matches(failure, STORE_ERROR, STORE_ERROR_CORRUPT))
        db_pool_note_failure(self->pool, failure);
    return sql_finish(sql, error);
}

bool store_check(Store *self, GError **error) {
    return store_check_pages(self, error) && store_probe(self, CHECK_WAIT_MS, error);
}
