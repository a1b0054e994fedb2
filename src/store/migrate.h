/* migrate.h: which version of the tables a database holds, and how it gets to the next. Private to this
 * folder. `formats[n]` is the script that makes format n + 1. */
#pragma once
#include "base/hash.h"
#include "store/engine/connection_pool.h"

typedef struct {
    guint version; /* 0 for an empty database */
    char key_check[HASH_SIZE];
    bool tokens_created;
} Header;

/* Fails the Sql if the database holds tables, but is no store. */
Header format_read_header(Sql *sql);

/* Applies the scripts that lead from format `from` to format `to`. */
void format_apply(Sql *sql, char *const *formats, guint from, guint to);

/* Writes all that `source` sees into the empty SQLite file `path`, in the same format. */
bool format_export(Sql *source, char *const *formats, const char *path, GError **error);
/* The same, to a file that appears whole or not at all. */
bool format_export_atomically(Sql *source, char *const *formats, const char *path, GError **error);

/* Fails the Sql with STORE_ERROR_CORRUPT unless SQLite finds every page of the file sound. */
void format_check_pages(Sql *sql);
void format_fail_newer(Sql *sql, const char *what, guint found, char *const *formats);
