/* engine.h: what differs between SQLite and PostgreSQL. Private to this folder.
 *
 * Ownership: each engine's connection embeds DbConnection as its first member. A Cursor is ended
 *            before its connection is closed or pooled.
 * Threads:   one thread at a time uses a connection. */
#pragma once
#include "store/engine/sql.h"

typedef enum { TRANSACTION_READ, TRANSACTION_SNAPSHOT, TRANSACTION_WRITE } TransactionMode;

typedef struct Engine Engine;
typedef struct Cursor Cursor;

typedef struct {
    const Engine *engine;
    int timeout_ms; /* for a server's answer to one statement */
} DbConnection;

struct Engine {
    DbConnection *(*connect)(const char *address, GError **error);
    void (*close)(DbConnection *self);
    bool (*is_usable)(DbConnection *self); /* of an idle connection; never blocks */

    /* TRANSACTION_WRITE returns as the only writer, or fails with STORE_ERROR_BUSY after `wait_ms`. */
    bool (*begin)(DbConnection *self, TransactionMode mode, int wait_ms, GError **error);
    bool (*end)(DbConnection *self, bool commit, GError **error);
    bool (*script)(DbConnection *self, const char *statements, GError **error);

    /* Runs the statement up to its first row. `values` need only last for the call. */
    Cursor *(*run)(DbConnection *self, const char *text, const SqlValue *values, size_t count,
                   GError **error);
    bool (*next)(Cursor *cursor, GError **error);
    SqlValue (*value)(Cursor *cursor, int column);
    gint64 (*changes)(Cursor *cursor);
    void (*end_cursor)(Cursor *cursor);

    /* Returns when a topic may have changed, or `stop_fd` is readable. */
    void (*await_change)(DbConnection *self, int stop_fd);
    const char *announce; /* the statement that wakes await_change, if it needs one */
    const char *prepare;  /* the script to run before the first table is made, if any */
    /* Rows of (table, column, whether a sequence feeds it), grouped by table. */
    const char *list_columns;
};

extern const Engine sqlite_engine;
extern const Engine postgres_engine;

/* Checks a URL, and describes its server and database without the password. */
char *postgres_describe(const char *url, GError **error);

typedef enum { DIALECT_SQLITE, DIALECT_POSTGRES } Dialect;

/* Rewrites the type words and parameters of sql.h, outside quotes and comments. */
char *dialect_translate(Dialect dialect, const char *text);
