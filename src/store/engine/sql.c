#include "store/engine/connection_pool.h"

#include <sodium.h>

enum { ROWS_PER_INSERT = 32 };

struct Sql {
    DbPool *pool;
    DbConnection *connection; /* held until the transaction has ended and every cursor with it */
    TransactionMode mode;
    guint open_cursors;
    bool changed; /* some row */
    bool ended;
    bool broken; /* the connection cannot be used again */
    GError *error;
};

struct SqlRows {
    Sql *sql;
    Cursor *cursor; /* NULL if the query failed */
};

SqlValue sql_bytes(GBytes *bytes) {
    size_t size = 0;
    const void *data = g_bytes_get_data(bytes, &size);
    return SQL_BLOB(data ? data : "", size);
}

SqlValue sql_or_empty(const char *text) {
    return SQL_TEXT(text ? text : "");
}

void sql_adopt_error(Sql *self, GError *error) {
    if (self->error)
        g_clear_error(&error);
    else
        self->error = error;
}

static void adopt_engine_error(Sql *self, GError *error) {
    static const char *const prefixes[] = {
        [STORE_ERROR_FAILED] = "store error",
        [STORE_ERROR_UNAVAILABLE] = "store unavailable",
        [STORE_ERROR_BUSY] = "store busy",
        [STORE_ERROR_CORRUPT] = "store corrupt",
        [STORE_ERROR_UNWRITABLE] = "store unwritable",
    };
    if (!error)
        return;
    bool unavailable = error->code == STORE_ERROR_UNAVAILABLE;
    if (self->connection || !unavailable) /* the pool knows of its own failures to connect */
        db_pool_note_failure(self->pool, error);
    self->broken |= unavailable;
    g_prefix_error(&error, "%s: ", prefixes[error->code]);
    sql_adopt_error(self, error);
}

void sql_fail(Sql *self, StoreError code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    sql_adopt_error(self, g_error_new_valist(STORE_ERROR, (int)code, format, arguments));
    va_end(arguments);
}

GError *sql_copy_error(const Sql *self) {
    return self->error ? g_error_copy(self->error) : NULL;
}

bool sql_ok(const Sql *self) {
    return !self->error;
}

DbConnection *sql_connection(Sql *self) {
    return self->error || self->ended ? NULL : self->connection;
}

Sql *sql_of_rows(SqlRows *rows) {
    return rows->sql;
}

void sql_set_timeout(Sql *self, int timeout_ms) {
    if (self->connection)
        self->connection->timeout_ms = timeout_ms;
}

Sql *sql_begin(DbPool *pool, TransactionMode mode, int wait_ms) {
    Sql *self = g_new0(Sql, 1);
    self->pool = pool;
    self->mode = mode;
    GError *error = NULL;
    gint64 deadline = g_get_monotonic_time() + wait_ms * G_TIME_SPAN_MILLISECOND;
    self->connection = db_pool_take(pool, mode == TRANSACTION_WRITE, deadline, &error);
    if (self->connection) {
        sql_set_timeout(self, SQL_DEFAULT_WAIT_MS);
        gint64 left_ms = MAX(deadline - g_get_monotonic_time(), 0) / G_TIME_SPAN_MILLISECOND;
        self->connection->engine->begin(self->connection, mode, (int)left_ms, &error);
    }
    adopt_engine_error(self, error);
    return self;
}

static void release_if_done(Sql *self) {
    if (self->connection && self->ended && self->open_cursors == 0)
        db_pool_put(self->pool, g_steal_pointer(&self->connection), !self->broken);
}

static void end(Sql *self, bool commit) {
    DbConnection *connection = self->connection;
    if (connection && !self->ended && self->mode != TRANSACTION_READ) {
        GError *error = NULL;
        bool committed = commit && connection->engine->end(connection, true, &error);
        adopt_engine_error(self, error);
        if (!committed && !self->broken)
            self->broken = !connection->engine->end(connection, false, NULL);
        if (committed && self->mode == TRANSACTION_WRITE)
            db_pool_note_commit(self->pool, self->changed);
        if (self->mode == TRANSACTION_WRITE)
            db_pool_end_turn(self->pool);
    }
    self->ended = true;
    release_if_done(self);
}

bool sql_finish(Sql *self, GError **error) {
    end(self, !self->error);
    if (self->error)
        g_propagate_error(error, g_error_copy(self->error));
    return !self->error;
}

void sql_free(Sql *self) {
    g_assert(self->open_cursors == 0);
    end(self, false);
    g_clear_error(&self->error);
    g_free(self);
}

void sql_script(Sql *self, const char *statements) {
    GError *error = NULL;
    if (sql_connection(self))
        self->connection->engine->script(self->connection, statements, &error);
    adopt_engine_error(self, error);
}

SqlRows *sql_query_values(Sql *self, const char *text, const SqlValue *values, size_t count) {
    g_assert(!self->ended);
    SqlRows *rows = g_new0(SqlRows, 1);
    rows->sql = self;
    if (self->error)
        return rows;

    g_autofree SqlValue *valid = g_memdup2(values, count * sizeof *values);
    g_autoptr(GPtrArray) repaired = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < count; i++) {
        if (valid[i].type != SQL_TYPE_TEXT || !valid[i].data || g_utf8_validate(valid[i].data, -1, NULL))
            continue;
        char *repair = g_utf8_make_valid(valid[i].data, -1);
        g_ptr_array_add(repaired, repair);
        valid[i].data = repair;
    }
    GError *error = NULL;
    rows->cursor = self->connection->engine->run(self->connection, text, valid, count, &error);
    self->open_cursors += rows->cursor != NULL;
    adopt_engine_error(self, error);
    return rows;
}

gint64 sql_exec_values(Sql *self, const char *text, const SqlValue *values, size_t count) {
    g_autoptr(SqlRows) rows = sql_query_values(self, text, values, count);
    gint64 changes = rows->cursor ? self->connection->engine->changes(rows->cursor) : 0;
    self->changed |= changes > 0;
    return changes;
}

gint64 sql_query_int_values(Sql *self, const char *text, const SqlValue *values, size_t count) {
    g_autoptr(SqlRows) rows = sql_query_values(self, text, values, count);
    return sql_next(rows) ? sql_int(rows, 0) : 0;
}

void sql_insert_rows(Sql *self, const char *head, const char *tail, const SqlValue *values, size_t rows,
                     size_t columns) {
    /* Batches of 32, 16, 8, ... rows keep the number of distinct statements small. */
    for (size_t batch = ROWS_PER_INSERT; rows > 0; batch /= 2) {
        if (rows < batch)
            continue;
        size_t count = batch * columns;
        g_autoptr(GString) text = g_string_new(head);
        for (size_t i = 0; i < count; i++) {
            const char *separator = i % columns ? ", " : "), (";
            g_string_append_printf(text, "%s?%zu", i ? separator : " VALUES (", i + 1);
        }
        g_string_append_printf(text, ") %s", tail);
        for (; rows >= batch; rows -= batch, values += count)
            sql_exec_values(self, text->str, values, count);
    }
}

static SqlValue new_stamp(void) {
    gint64 stamp = 0;
    randombytes_buf(&stamp, sizeof stamp);
    return SQL_INT(stamp);
}

static void announce(Sql *self) {
    if (sql_connection(self) && self->connection->engine->announce)
        sql_exec(self, self->connection->engine->announce);
}

void sql_notify(Sql *self, const char *topic) {
    sql_exec(self, "INSERT INTO store_topics VALUES (?1, ?2) ON CONFLICT (topic) DO UPDATE SET stamp = ?2",
             SQL_TEXT(topic), new_stamp());
    announce(self);
}

void sql_notify_all(Sql *self) {
    sql_exec(self, "UPDATE store_topics SET stamp = ?1", new_stamp());
    announce(self);
}

bool sql_next(SqlRows *rows) {
    DbConnection *connection = sql_connection(rows->sql);
    GError *error = NULL;
    bool found = connection && connection->engine->next(rows->cursor, &error);
    adopt_engine_error(rows->sql, error);
    return found;
}

void sql_rows_free(SqlRows *rows) {
    if (rows->cursor) {
        rows->sql->connection->engine->end_cursor(rows->cursor);
        rows->sql->open_cursors--;
        release_if_done(rows->sql);
    }
    g_free(rows);
}

SqlValue sql_value(SqlRows *rows, int column) {
    return rows->cursor ? rows->sql->connection->engine->value(rows->cursor, column) : SQL_NULL;
}

gint64 sql_int(SqlRows *rows, int column) {
    SqlValue value = sql_value(rows, column);
    return value.type == SQL_TYPE_REAL ? (gint64)value.real : value.integer;
}

double sql_real(SqlRows *rows, int column) {
    SqlValue value = sql_value(rows, column);
    return value.type == SQL_TYPE_INT ? (double)value.integer : value.real;
}

const char *sql_text(SqlRows *rows, int column) {
    SqlValue value = sql_value(rows, column);
    return value.type == SQL_TYPE_TEXT ? value.data : NULL;
}

const void *sql_blob(SqlRows *rows, int column, size_t *size) {
    SqlValue value = sql_value(rows, column);
    *size = value.size;
    return value.type == SQL_TYPE_BLOB ? value.data : NULL;
}
