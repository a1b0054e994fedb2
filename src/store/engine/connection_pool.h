/* connection_pool.h: the connections to one database, and whether it is unavailable. Private to this folder.
 *
 * Writers queue here, before they take a connection, so a locked database never leaves readers
 * without one. While the database is unavailable, one caller at a time tries it and the rest fail at once.
 *
 * Ownership: free a pool once every connection is back.
 * Threads:   any. The pool's lock is never held across I/O. */
#pragma once
#include "store/engine/engine.h"

typedef struct DbPool DbPool;

DbPool *db_pool_new(const Engine *engine, const char *address, guint size); /* connects on demand */
void db_pool_free(DbPool *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DbPool, db_pool_free)

/* Names a file to create if a query meets corruption. Set it before the pool is shared. */
void db_pool_set_damage_marker(DbPool *self, const char *path);

/* A writer also takes the turn, and gives it up with db_pool_end_turn. */
DbConnection *db_pool_take(DbPool *self, bool writer, gint64 deadline, GError **error);
void db_pool_end_turn(DbPool *self);
void db_pool_put(DbPool *self, DbConnection *connection, bool reusable);
void db_pool_note_failure(DbPool *self, const GError *failure);
void db_pool_note_commit(DbPool *self, bool changed_rows);
/* Whether it has found the database unavailable since the last call. */
bool db_pool_take_outage(DbPool *self);
/* From now on it warns, at intervals, for as long as writes fail on a full, read-only or locked database. */
void db_pool_log_failed_writes(DbPool *self);

/* The parts of sql.c that table files have no use for. */

Sql *sql_begin(DbPool *pool, TransactionMode mode, int wait_ms);
DbConnection *sql_connection(Sql *self); /* NULL once it has failed or finished */
Sql *sql_of_rows(SqlRows *rows);
void sql_script(Sql *self, const char *statements);
void sql_set_timeout(Sql *self, int timeout_ms);
void sql_adopt_error(Sql *self, GError *error); /* takes `error`; NULL does nothing */
GError *sql_copy_error(const Sql *self);        /* NULL if it has not failed */
void sql_notify_all(Sql *self);

enum { SQL_BULK_TIMEOUT_MS = 600000 }; /* for statements over whole tables */
