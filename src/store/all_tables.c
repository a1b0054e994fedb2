#include "store/all_tables.h"

#include "store/tables/ephemeral.h"

enum { COPY_BATCH_ROWS = 32, COPY_BATCH_BYTES = 1 << 20 };

static void table_free(void *data) {
    Table *self = data;
    g_ptr_array_free(self->columns, TRUE);
    g_free(self->counter);
    g_free(self->name);
    g_free(self);
}

GPtrArray *all_tables_list(Sql *sql) {
    GPtrArray *tables = g_ptr_array_new_with_free_func(table_free);
    DbConnection *connection = sql_connection(sql);
    if (!connection)
        return tables;
    Table *table = NULL;
    g_autoptr(SqlRows) rows = sql_query(sql, connection->engine->list_columns);
    while (sql_next(rows)) {
        if (!table || !g_str_equal(table->name, sql_text(rows, 0))) {
            table = g_new0(Table, 1);
            table->name = g_strdup(sql_text(rows, 0));
            table->columns = g_ptr_array_new_null_terminated(0, g_free, TRUE);
            g_ptr_array_add(tables, table);
        }
        g_ptr_array_add(table->columns, g_strdup(sql_text(rows, 1)));
        if (sql_int(rows, 2))
            table->counter = g_strdup(sql_text(rows, 1));
    }
    return tables;
}

bool table_has_column(const Table *self, const char *column) {
    return g_ptr_array_find_with_equal_func(self->columns, column, g_str_equal, NULL);
}

gint64 all_tables_delete_where(Sql *sql, const GPtrArray *tables, const char *column, const char *value) {
    gint64 deleted = 0;
    for (guint i = 0; i < tables->len; i++) {
        const Table *table = tables->pdata[i];
        if (!table_has_column(table, column))
            continue;
        g_autofree char *text = g_strdup_printf("DELETE FROM \"%s\" WHERE %s = ?1", table->name, column);
        deleted += sql_exec(sql, text, SQL_TEXT(value));
    }
    return deleted;
}

/* Appends up to a batch of rows to `values`, with their bytes in `arena`. False once none is left. */
static bool read_batch(SqlRows *rows, guint columns, GArray *values, GStringChunk *arena) {
    size_t bytes = 0;
    while (values->len < COPY_BATCH_ROWS * columns && bytes < COPY_BATCH_BYTES) {
        if (!sql_next(rows))
            return false;
        for (guint i = 0; i < columns; i++) {
            SqlValue value = sql_value(rows, (int)i);
            if (value.type == SQL_TYPE_TEXT)
                value.size = strlen(value.data);
            if (value.data)
                value.data = g_string_chunk_insert_len(arena, value.data, (gssize)value.size);
            bytes += value.size;
            g_array_append_val(values, value);
        }
    }
    return true;
}

static gint64 copy_rows(Sql *source, Sql *target, const Table *table, bool merge) {
    /* Qualified, because SQLite reads a bare "name" that is no column as a string. */
    g_autofree char *names = g_strjoinv("\", \"", (GStrv)table->columns->pdata);
    g_autofree char *qualified = g_strjoinv("\", t.\"", (GStrv)table->columns->pdata);
    const char *where = g_str_equal(table->name, "parcels") ? " WHERE kind <> '" EPHEMERAL_RESULT "'" : "";
    g_autofree char *select =
        g_strdup_printf("SELECT t.\"%s\" FROM \"%s\" t%s", qualified, table->name, where);
    g_autofree char *insert = g_strdup_printf("INSERT INTO \"%s\" (\"%s\")", table->name, names);
    guint columns = table->columns->len;
    gint64 copied = 0;
    g_autoptr(SqlRows) rows = sql_query(source, select);
    for (bool more = true; more && sql_ok(target);) {
        g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(SqlValue));
        g_autoptr(GStringChunk) arena = g_string_chunk_new(1 << 14);
        more = read_batch(rows, columns, values, arena);
        sql_insert_rows(target, insert, merge ? "ON CONFLICT DO NOTHING" : "",
                        (SqlValue *)(void *)values->data, values->len / columns, columns);
        copied += values->len / columns;
    }
    return copied;
}

/* SQLite raises its counter by itself when a row brings its own number. */
static void raise_counter(Sql *target, const Table *table) {
    g_autofree char *text =
        g_strdup_printf("SELECT setval(s, GREATEST(nextval(s), (SELECT MAX(\"%s\") FROM \"%s\")))"
                        " FROM pg_get_serial_sequence(?1, ?2) AS s",
                        table->counter, table->name);
    sql_exec(target, text, SQL_TEXT(table->name), SQL_TEXT(table->counter));
}

gint64 all_tables_copy(Sql *source, Sql *target, const char *const *merged) {
    sql_set_timeout(source, SQL_BULK_TIMEOUT_MS);
    sql_set_timeout(target, SQL_BULK_TIMEOUT_MS);
    gint64 copied = 0;
    g_autoptr(GPtrArray) tables = all_tables_list(target);
    for (guint i = 0; i < tables->len && sql_ok(source); i++) {
        const Table *table = tables->pdata[i];
        bool merge = merged && g_strv_contains(merged, table->name);
        g_autofree char *clear = g_strdup_printf("DELETE FROM \"%s\"", table->name);
        if (!merge)
            sql_exec(target, clear);
        copied += copy_rows(source, target, table, merge);
        if (table->counter)
            raise_counter(target, table);
    }
    sql_adopt_error(target, sql_copy_error(source));
    return copied;
}
