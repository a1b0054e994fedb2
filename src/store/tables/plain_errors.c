#include "store/tables/plain_errors.h"

#include "store/private.h"
#include "store/tables/listings.h"

typedef struct {
    char *definition, *user_id;
    GBytes *sealed;
} Taken;

static void taken_free(void *data) {
    Taken *self = data;
    g_free(self->definition);
    g_free(self->user_id);
    g_bytes_unref(self->sealed);
    g_free(self);
}

GPtrArray *plain_errors_take(Store *store, Sql *sql) {
    GPtrArray *all = g_ptr_array_new_with_free_func(taken_free);
    SqlRows *rows =
        sql_query(sql, "SELECT definition, user_id, error FROM listing_statuses WHERE error <> ''");
    while (sql_next(rows)) {
        const char *user_id = sql_text(rows, 1);
        BackendKey key = {.definition = sql_text(rows, 0), .user = *user_id ? user_id : NULL};
        Taken *taken = g_new(Taken, 1);
        *taken = (Taken){g_strdup(key.definition), g_strdup(user_id),
                         listing_status_seal_error(store, &key, sql_text(rows, 2))};
        g_ptr_array_add(all, taken);
    }
    sql_rows_free(rows);
    /* Our usual setting leaves the freed pages of a long row as they were. */
    bool is_sqlite = sql_connection(sql) && sql_connection(sql)->engine == &sqlite_engine;
    if (is_sqlite)
        sql_script(sql, "PRAGMA secure_delete = ON");
    sql_exec(sql, "UPDATE listing_statuses SET error = NULL");
    if (is_sqlite)
        sql_script(sql, "PRAGMA secure_delete = FAST");
    return all;
}

void plain_errors_put_sealed(Sql *sql, GPtrArray *taken) {
    for (guint i = 0; i < taken->len; i++) {
        const Taken *row = taken->pdata[i];
        sql_exec(sql, "UPDATE listing_statuses SET sealed_error = ?3 WHERE definition = ?1 AND user_id = ?2",
                 SQL_TEXT(row->definition), SQL_TEXT(row->user_id), sql_bytes(row->sealed));
    }
    g_ptr_array_unref(taken);
}
