/* all_tables.h: work on every table, whichever file declared it. Private to this folder. */
#pragma once
#include "store/engine/connection_pool.h"

typedef struct {
    char *name;
    GPtrArray *columns;
    char *counter; /* the column that a PostgreSQL sequence feeds, or NULL */
} Table;

GPtrArray *all_tables_list(Sql *sql); /* of Table, by name */
bool table_has_column(const Table *self, const char *column);

/* Deletes from every table that has `column` the rows where it is `value`, and returns how many. */
gint64 all_tables_delete_where(Sql *sql, const GPtrArray *tables, const char *column, const char *value);

/* Gives each table of `target` the rows of `source`, which has the same format. The tables in `merged`
 * (NULL-terminated) also keep their own rows, which win a clash. A failure to read fails `target`
 * too. Kept results are left out. Returns the number of rows read. */
gint64 all_tables_copy(Sql *source, Sql *target, const char *const *merged);
