/* sql.h: the query layer under every table file. One SQL text serves both engines.
 *
 *     g_autoptr(Sql) sql = store_write(store);
 *     sql_exec(sql, "DELETE FROM notes WHERE user_id = ?1", SQL_TEXT(user));
 *     g_autoptr(SqlRows) rows = sql_query(sql, "SELECT body FROM notes LIMIT ?1", SQL_INT(10));
 *     while (sql_next(rows))
 *         g_ptr_array_add(bodies, g_strdup(sql_text(rows, 0)));
 *     sql_notify(sql, "notes");
 *     return sql_finish(sql, error);
 *
 * Errors stick: nothing here returns NULL, after a failure every call does nothing, and
 * sql_finish reports the first one. Leaving the scope without sql_finish rolls back. Writers take
 * turns on both engines, so what a write transaction reads stays true until it ends.
 *
 * Tables go in their own file in the newest folder of schema/ (applied in name order):
 * - Types, in capitals: TEXT, INTEGER (64 bits; also for booleans), REAL (a double), BLOB, and
 *   ROW_ID (a primary key that counts up and is never reused; read it with RETURNING).
 * - A TEXT column named `definition` holds a backend's definition hash. Its rows are deleted with
 *   the backend; write them with store_write_for. Index it in a large table.
 * - A TEXT column named `user_id` holds a user, or '' for none. Its rows are deleted with the user.
 * - No foreign keys or triggers: backup, restore and removal visit tables in any order.
 * - PostgreSQL is the stricter engine: `user`, `offset` and `end` are reserved, a condition is no
 *   INTEGER (use CASE), a subquery in FROM needs an alias, and ON CONFLICT DO UPDATE must qualify
 *   old values (`notes.count + 1`). MAX and MIN take one argument.
 *
 * Ownership: an Sql holds a pooled connection, so call no other store function while it is open.
 *            Free an SqlRows before its Sql, as g_autoptr does.
 * Threads:   an Sql belongs to the thread that made it. */
#pragma once
#include "store/store.h"

typedef struct Sql Sql;
typedef struct SqlRows SqlRows;

typedef enum { SQL_TYPE_NULL, SQL_TYPE_INT, SQL_TYPE_REAL, SQL_TYPE_TEXT, SQL_TYPE_BLOB } SqlType;

typedef struct {
    SqlType type;
    gint64 integer;
    double real;
    const void *data; /* text or blob, borrowed for the call */
    size_t size;      /* of a blob */
} SqlValue;

#define SQL_NULL ((SqlValue){.type = SQL_TYPE_NULL})
#define SQL_INT(value) ((SqlValue){.type = SQL_TYPE_INT, .integer = (gint64)(value)})
#define SQL_REAL(value) ((SqlValue){.type = SQL_TYPE_REAL, .real = (value)})
/* NULL is SQL's NULL. Bytes that are not UTF-8 become U+FFFD, since PostgreSQL refuses them. */
#define SQL_TEXT(value) ((SqlValue){.type = SQL_TYPE_TEXT, .data = (value)})
#define SQL_BLOB(bytes, count) ((SqlValue){.type = SQL_TYPE_BLOB, .data = (bytes), .size = (count)})
SqlValue sql_bytes(GBytes *bytes);
SqlValue sql_or_empty(const char *text); /* '' for NULL, as `user_id` columns want */

enum { SQL_DEFAULT_WAIT_MS = 10000 };

Sql *store_read(Store *store);     /* each statement sees the latest commit */
Sql *store_snapshot(Store *store); /* all statements see one moment */
Sql *store_write(Store *store);    /* waits SQL_DEFAULT_WAIT_MS for its turn */
Sql *store_write_within(Store *store, int wait_ms);
/* For a backend's rows; see BackendKey.registration. Most can be made again while a search waits for them, so
 * the first waits briefly, and hardly at all while the store stays locked. The second is for the rest. */
Sql *store_write_for(Store *store, const BackendKey *key);
Sql *store_write_patiently_for(Store *store, const BackendKey *key);

/* Whether a token has ever existed, in this store or in one that it replaced. It outlasts a failed `sql`. */
bool store_has_had_tokens(Store *store, Sql *sql);

/* Commits, or reports the first failure. Read the rows that you need first. */
bool sql_finish(Sql *self, GError **error) G_GNUC_WARN_UNUSED_RESULT;
void sql_free(Sql *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sql, sql_free)

bool sql_ok(const Sql *self);
/* Fails the transaction with an error of the caller's own, unless it has failed already. */
void sql_fail(Sql *self, StoreError code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Tells the watchers (store/watch.h) of every process, if and when the transaction commits. */
void sql_notify(Sql *self, const char *topic);

/* Each takes one statement, then a value for each of ?1, ?2, ... Statements are cached. */
#define sql_exec(self, ...) sql_exec_values(self, SQL_ARGUMENTS(__VA_ARGS__, SQL_NULL))
#define sql_query(self, ...) sql_query_values(self, SQL_ARGUMENTS(__VA_ARGS__, SQL_NULL))
#define sql_query_int(self, ...) sql_query_int_values(self, SQL_ARGUMENTS(__VA_ARGS__, SQL_NULL))
#define SQL_ARGUMENTS(text, ...) \
    text, (const SqlValue[]){__VA_ARGS__}, sizeof((SqlValue[]){__VA_ARGS__}) / sizeof(SqlValue) - 1

/* Returns the number of rows that an INSERT, UPDATE or DELETE changed. */
gint64 sql_exec_values(Sql *self, const char *text, const SqlValue *values, size_t count);
SqlRows *sql_query_values(Sql *self, const char *text, const SqlValue *values, size_t count);
/* The first column of the first row; 0 if there is none. */
gint64 sql_query_int_values(Sql *self, const char *text, const SqlValue *values, size_t count);

/* Runs "`head` VALUES (...), ... `tail`" in few round trips. `values` holds `rows` x `columns`. */
void sql_insert_rows(Sql *self, const char *head, const char *tail, const SqlValue *values, size_t rows,
                     size_t columns);

bool sql_next(SqlRows *rows);
void sql_rows_free(SqlRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SqlRows, sql_rows_free)

/* Columns count from 0. NULL reads as 0 or NULL, and so does a number read as text or text as a
 * number. Pointers last until the next sql_next. */
SqlValue sql_value(SqlRows *rows, int column);
gint64 sql_int(SqlRows *rows, int column);
double sql_real(SqlRows *rows, int column);
const char *sql_text(SqlRows *rows, int column);
const void *sql_blob(SqlRows *rows, int column, size_t *size);
