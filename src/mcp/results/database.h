/* database.h: a private SQLite database in memory that holds one result, and lets SQL read nothing else.
 *
 * Threads: only in a query's own process (query_process.h), which is what bounds its time and memory. */
#pragma once
#include "mcp/results/big_integers.h"

typedef struct {
    sqlite3 *db;
    BigIntegers big;
    GString *tables; /* as an error lists them */
    bool refused;    /* the statement asked for more than reading */
} Database;

/* Fills only the tables that `sql` names, and then admits nothing but reading. Clear it in either case. */
bool database_open(Database *self, Span result, const char *sql, GError **error);
void database_clear(Database *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Database, database_clear)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* SQLite's last error, with how to mend the call. Returns false. */
bool database_fail(const Database *self, GError **error);
bool database_refuse(GError **error);
