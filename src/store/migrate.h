/* migrate.h: which version of the tables a database holds, and how it gets to the next. Private to this
 * folder. `formats[n]` is the script that makes format n + 1. */
#pragma once
#include "base/hash.h"
#include "store/engine/connection_pool.h"

typedef struct {
    guint version; /* 0 for an empty database */
    char key_check[HASH_SIZE];
    bool tokens_created;
} StoreHeader;

/* Fails the Sql if the database holds tables, but is no store. */
StoreHeader migrate_read_header(Sql *sql);

/* Applies the scripts that lead from format `from` to format `to`. */
void migrate_apply(Sql *sql, char *const *formats, guint from, guint to);

/* Gives a store that is new, or comes from format 1, its id: `id`, or a random one if that is NULL. */
void migrate_assign_id(Sql *sql, const char *id);
char *migrate_read_id(Sql *sql); /* from format 2 on; NULL if the Sql fails */

/* Writes all that `source` sees into the empty SQLite file `path`, in the same format. */
bool migrate_export(Sql *source, char *const *formats, const char *path, GError **error);

/* Fails the Sql with STORE_ERROR_CORRUPT unless SQLite finds every page of the file sound. */
void migrate_check_pages(Sql *sql);
void migrate_fail_newer(Sql *sql, const char *what, guint found, char *const *formats);
