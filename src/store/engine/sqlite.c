/* sqlite.c: the Engine for a SQLite file, which must exist already. */
#include "store/engine/engine.h"

#include <poll.h>
#include <sqlite3.h>

enum { POLL_MS = 100, BUSY_RETRY_US = 2000, MAX_CACHED_STATEMENTS = 200 };
enum { CHECKPOINT_FRAMES = 1000 }; /* SQLite's own default */

typedef struct {
    DbConnection base;
    sqlite3 *db;
    GHashTable *idle_statements; /* by SQL text; one in use is out, so that queries can nest */
    int wait_ms;
    gint64 busy_deadline;
    int log_frames; /* after this connection's last commit */
} Sqlite;

struct Cursor {
    Sqlite *connection;
    char *text;
    sqlite3_stmt *statement;
    int status; /* of the last step */
    bool started;
};

static bool is_write_error(int code) {
    return code == SQLITE_IOERR_WRITE || code == SQLITE_IOERR_FSYNC || code == SQLITE_IOERR_SHMSIZE;
}

static bool report(Sqlite *self, GError **error) {
    StoreError code = STORE_ERROR_FAILED;
    switch (sqlite3_errcode(self->db)) {
    case SQLITE_BUSY:
        code = STORE_ERROR_BUSY;
        break;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        code = STORE_ERROR_CORRUPT;
        break;
    case SQLITE_CANTOPEN:
        code = STORE_ERROR_UNAVAILABLE;
        break;
    case SQLITE_FULL:
    case SQLITE_READONLY:
        code = STORE_ERROR_UNWRITABLE;
        break;
    case SQLITE_IOERR: /* a quota, or a full disk met anywhere but in a plain write */
        if (is_write_error(sqlite3_extended_errcode(self->db)))
            code = STORE_ERROR_UNWRITABLE;
        break;
    default:
        break;
    }
    g_set_error_literal(error, STORE_ERROR, (int)code, sqlite3_errmsg(self->db));
    return false;
}

/* SQLite's own handler backs off to 100 ms, and then a busy process starves the others. */
static int on_busy(void *data, int attempts) {
    Sqlite *self = data;
    gint64 now = g_get_monotonic_time();
    if (attempts == 0)
        self->busy_deadline = now + self->wait_ms * G_TIME_SPAN_MILLISECOND;
    if (now >= self->busy_deadline)
        return 0;
    g_usleep(BUSY_RETRY_US);
    return 1;
}

static bool lite_script(DbConnection *base, const char *statements, GError **error) {
    Sqlite *self = (Sqlite *)base;
    g_autofree char *text = dialect_translate(DIALECT_SQLITE, statements);
    return sqlite3_exec(self->db, text, NULL, NULL, NULL) == SQLITE_OK || report(self, error);
}

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

static void lite_close(DbConnection *base) {
    Sqlite *self = (Sqlite *)base;
    g_hash_table_destroy(self->idle_statements);
    sqlite3_close(self->db);
    g_free(self);
}

static int on_commit(void *data, sqlite3 *db G_GNUC_UNUSED, const char *name G_GNUC_UNUSED, int frames) {
    ((Sqlite *)data)->log_frames = frames;
    return SQLITE_OK;
}

static DbConnection *lite_connect(const char *path, GError **error) {
    Sqlite *self = g_new0(Sqlite, 1);
    self->base.engine = &sqlite_engine;
    self->wait_ms = SQL_DEFAULT_WAIT_MS;
    self->idle_statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize);
    /* FULL, since a power cut must not undo a revocation or lose a rotated OAuth token. */
    const char *settings = "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216;"
                           "PRAGMA secure_delete = FAST";
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(path, &self->db, flags, NULL) != SQLITE_OK ||
        sqlite3_busy_handler(self->db, on_busy, self) != SQLITE_OK ||
        sqlite3_exec(self->db, settings, NULL, NULL, NULL) != SQLITE_OK) {
        report(self, error);
        lite_close(&self->base);
        return NULL;
    }
    sqlite3_wal_hook(self->db, on_commit, self); /* this turns SQLite's own checkpoints off: see checkpoint */
    return &self->base;
}

/* Another process may have set the file aside and made a new one. */
static bool lite_is_usable(DbConnection *base) {
    int moved = 0;
    sqlite3_file_control(((Sqlite *)base)->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return !moved;
}

static bool lite_begin(DbConnection *base, TransactionMode mode, int wait_ms, GError **error) {
    ((Sqlite *)base)->wait_ms = wait_ms;
    return mode == TRANSACTION_READ ||
           lite_script(base, mode == TRANSACTION_WRITE ? "BEGIN IMMEDIATE" : "BEGIN", error);
}

/* SQLite before 3.51.3 (Debian 12 has 3.40.1) can corrupt a database if one connection commits, and so resets
 * the log, just as another starts a checkpoint: "The WAL-Reset Bug" in sqlite.org/wal.html. Its automatic
 * checkpoint runs after the commit has given up the write lock, which is that very case.
 *
 * Only the holder of the write lock can reset the log. So this connection takes the lock, and writes nothing,
 * while a second one checkpoints. That keeps out every thread and process, whatever release it runs. A FULL
 * checkpoint would not: when it cannot have the write lock, it goes on without. The one other checkpoint, at
 * the last close, has the whole file locked.
 *
 * If the lock is taken, its holder will come here in turn. A failure only leaves the log longer. */
static void checkpoint(Sqlite *self) {
    self->log_frames = 0;
    if (!lite_begin(&self->base, TRANSACTION_WRITE, 0, NULL))
        return;
    DbConnection *second = lite_connect(sqlite3_db_filename(self->db, "main"), NULL);
    if (second && lite_is_usable(&self->base)) /* else the path names a file whose lock we do not hold */
        lite_script(second, "PRAGMA wal_checkpoint(PASSIVE)", NULL);
    g_clear_pointer(&second, lite_close);
    lite_script(&self->base, "ROLLBACK", NULL);
}

static bool lite_end(DbConnection *base, bool commit, GError **error) {
    sqlite3 *db = ((Sqlite *)base)->db;
    /* An INSERT ... RETURNING that was not read to its end would block the commit. */
    for (sqlite3_stmt *s = sqlite3_next_stmt(db, NULL); s; s = sqlite3_next_stmt(db, s))
        if (sqlite3_stmt_busy(s) && !sqlite3_stmt_readonly(s))
            sqlite3_reset(s);
    if (!commit)
        return sqlite3_get_autocommit(db) || lite_script(base, "ROLLBACK", error);
    if (!lite_script(base, "COMMIT", error))
        return false;
    if (((Sqlite *)base)->log_frames >= CHECKPOINT_FRAMES)
        checkpoint((Sqlite *)base);
    return true;
}

static int bind_value(sqlite3_stmt *statement, int index, const SqlValue *value) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant */
    sqlite3_destructor_type copy = SQLITE_TRANSIENT;
    switch (value->type) {
    case SQL_TYPE_INT:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQL_TYPE_REAL:
        return sqlite3_bind_double(statement, index, value->real);
    case SQL_TYPE_TEXT:
        return sqlite3_bind_text(statement, index, value->data, -1, copy);
    case SQL_TYPE_BLOB:
        return sqlite3_bind_blob64(statement, index, value->data, value->size, copy);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

static void lite_end_cursor(Cursor *cursor) {
    GHashTable *idle = cursor->connection->idle_statements;
    if (cursor->statement && g_hash_table_size(idle) < MAX_CACHED_STATEMENTS) {
        sqlite3_reset(cursor->statement);
        sqlite3_clear_bindings(cursor->statement);
        g_hash_table_replace(idle, cursor->text, cursor->statement);
    } else {
        sqlite3_finalize(cursor->statement);
        g_free(cursor->text);
    }
    g_free(cursor);
}

static int prepare(Cursor *cursor, const char *text) {
    void *key = NULL;
    void *statement = NULL;
    if (g_hash_table_steal_extended(cursor->connection->idle_statements, text, &key, &statement)) {
        cursor->text = key;
        cursor->statement = statement;
        return SQLITE_OK;
    }
    cursor->text = g_strdup(text);
    g_autofree char *translated = dialect_translate(DIALECT_SQLITE, text);
    return sqlite3_prepare_v2(cursor->connection->db, translated, -1, &cursor->statement, NULL);
}

static Cursor *lite_run(DbConnection *base, const char *text, const SqlValue *values, size_t count,
                        GError **error) {
    Cursor *cursor = g_new0(Cursor, 1);
    cursor->connection = (Sqlite *)base;
    int status = prepare(cursor, text);
    for (size_t i = 0; i < count && status == SQLITE_OK; i++)
        status = bind_value(cursor->statement, (int)i + 1, &values[i]);
    cursor->status = status == SQLITE_OK ? sqlite3_step(cursor->statement) : status;
    if (cursor->status == SQLITE_ROW || cursor->status == SQLITE_DONE)
        return cursor;
    report(cursor->connection, error);
    lite_end_cursor(cursor);
    return NULL;
}

static bool lite_next(Cursor *cursor, GError **error) {
    if (cursor->started && cursor->status == SQLITE_ROW)
        cursor->status = sqlite3_step(cursor->statement);
    cursor->started = true;
    if (cursor->status != SQLITE_ROW && cursor->status != SQLITE_DONE)
        return report(cursor->connection, error);
    return cursor->status == SQLITE_ROW;
}

static SqlValue lite_value(Cursor *cursor, int column) {
    sqlite3_stmt *statement = cursor->statement;
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return SQL_INT(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT:
        return SQL_REAL(sqlite3_column_double(statement, column));
    case SQLITE_TEXT:
        return SQL_TEXT(sqlite3_column_text(statement, column));
    case SQLITE_BLOB: {
        const void *data = sqlite3_column_blob(statement, column);
        return SQL_BLOB(data ? data : "", (size_t)sqlite3_column_bytes(statement, column));
    }
    default:
        return SQL_NULL;
    }
}

static gint64 lite_changes(Cursor *cursor) {
    return sqlite3_changes64(cursor->connection->db);
}

static void lite_await_change(DbConnection *base G_GNUC_UNUSED, int stop_fd) {
    poll(&(struct pollfd){.fd = stop_fd, .events = POLLIN}, 1, POLL_MS);
}

const Engine sqlite_engine = {
    .connect = lite_connect,
    .close = lite_close,
    .is_usable = lite_is_usable,
    .begin = lite_begin,
    .end = lite_end,
    .script = lite_script,
    .run = lite_run,
    .next = lite_next,
    .value = lite_value,
    .changes = lite_changes,
    .end_cursor = lite_end_cursor,
    .await_change = lite_await_change,
    .list_columns = "SELECT t.name, c.name, 0 FROM sqlite_schema t, pragma_table_info(t.name) c"
                    " WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' ORDER BY t.name, c.cid",
};
