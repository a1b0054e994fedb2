/* engine.h: what differs between SQLite and PostgreSQL. Private to this folder.
 *
 * Ownership: each engine's connection embeds Connection as its first member. A Cursor is ended
 *            before its connection is closed or pooled.
 * Threads:   one thread at a time uses a connection. */
#pragma once
#include "store/engine/sql.h"

typedef enum { ACCESS_READ, ACCESS_SNAPSHOT, ACCESS_WRITE } Access;

typedef struct Engine Engine;
typedef struct Cursor Cursor;

typedef struct {
    const Engine *engine;
    int timeout_ms; /* for a server's answer to one statement */
} Connection;

struct Engine {
    Connection *(*connect)(const char *address, GError **error);
    void (*close)(Connection *self);
    bool (*is_usable)(Connection *self); /* of an idle connection; never blocks */

    /* ACCESS_WRITE returns as the only writer, or fails with STORE_ERROR_BUSY after `wait_ms`. */
    bool (*begin)(Connection *self, Access access, int wait_ms, GError **error);
    bool (*end)(Connection *self, bool commit, GError **error);
    bool (*script)(Connection *self, const char *statements, GError **error);

    /* Runs the statement up to its first row. `values` need only last for the call. */
    Cursor *(*run)(Connection *self, const char *text, const SqlValue *values, size_t count, GError **error);
    bool (*next)(Cursor *cursor, GError **error);
    SqlValue (*value)(Cursor *cursor, int column);
    gint64 (*changes)(Cursor *cursor);
    void (*end_cursor)(Cursor *cursor);

    /* Returns when a topic may have changed, or `stop_fd` is readable. */
    void (*await_change)(Connection *self, int stop_fd);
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
