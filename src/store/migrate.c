#include "store/migrate.h"

#include "base/embedded.h"
#include "store/all_tables.h"

GStrv store_formats(void) {
    g_autoptr(GStrvBuilder) formats = g_strv_builder_new();
    for (guint version = 1;; version++) {
        g_autofree char *folder = g_strdup_printf("/src/store/schema/%u", version);
        g_auto(GStrv) names = embedded_list(folder);
        if (!names)
            return g_strv_builder_end(formats);
        g_autoptr(GString) script = g_string_new(NULL);
        for (GStrv name = names; *name; name++) {
            g_autofree char *path = g_build_filename(folder, *name, NULL);
            g_string_append_printf(script, "%s\n", embedded_file(path, NULL));
        }
        g_strv_builder_add(formats, script->str);
    }
}

StoreHeader migrate_read_header(Sql *sql) {
    StoreHeader header = {0};
    g_autoptr(GPtrArray) tables = all_tables_list(sql);
    if (tables->len == 0)
        return header;
    bool ours = false;
    for (guint i = 0; i < tables->len; i++)
        ours |= g_str_equal(((Table *)tables->pdata[i])->name, "store_header");
    if (!ours)
        sql_fail(sql, STORE_ERROR_INVALID, "it holds tables, but not Switchboard's");

    g_autoptr(SqlRows) rows = sql_query(sql, "SELECT version, key_check, tokens_created FROM store_header");
    if (!sql_next(rows) || sql_int(rows, 0) < 1 || !sql_text(rows, 1)) {
        /* A file is set aside for this, but nobody can tell what else uses a server's tables. */
        bool on_server = sql_connection(sql) && sql_connection(sql)->engine == &postgres_engine;
        sql_fail(sql, STORE_ERROR_CORRUPT, "store corrupt: its header is lost%s",
                 on_server ? "; rename or drop the schema `switchboard`, so that a new one can be made" : "");
        return header;
    }
    header.version = (guint)MIN(sql_int(rows, 0), G_MAXINT);
    g_strlcpy(header.key_check, sql_text(rows, 1), sizeof header.key_check);
    header.tokens_created = sql_int(rows, 2);
    return header;
}

void migrate_apply(Sql *sql, char *const *formats, guint from, guint to) {
    sql_set_timeout(sql, SQL_BULK_TIMEOUT_MS);
    DbConnection *connection = sql_connection(sql);
    if (from == 0 && connection && connection->engine->prepare)
        sql_script(sql, connection->engine->prepare);
    for (guint version = from; version < to; version++)
        sql_script(sql, formats[version]);
    sql_exec(sql, "UPDATE store_header SET version = ?1", SQL_INT(to));
}

void migrate_assign_id(Sql *sql, const char *id) {
    g_autofree char *random = random_token(16);
    sql_exec(sql, "UPDATE store_header SET store_id = ?1 WHERE store_id = ''", SQL_TEXT(id ? id : random));
}

char *migrate_read_id(Sql *sql) {
    g_autoptr(SqlRows) rows = sql_query(sql, "SELECT store_id FROM store_header");
    if (!sql_next(rows))
        sql_fail(sql, STORE_ERROR_CORRUPT, "store corrupt: its header is lost");
    return sql_ok(sql) ? g_strdup(sql_text(rows, 0)) : NULL;
}

void migrate_fail_newer(Sql *sql, const char *what, guint found, char *const *formats) {
    sql_fail(sql, STORE_ERROR_NEWER,
             "the %s is in format %u, but this Switchboard knows only format %u and will not write to it; "
             "upgrade Switchboard",
             what, found, g_strv_length((GStrv)formats));
}

bool migrate_export(Sql *source, char *const *formats, const char *path, GError **error) {
    StoreHeader header = migrate_read_header(source);
    if (header.version > g_strv_length((GStrv)formats))
        migrate_fail_newer(source, "store", header.version, formats);
    g_autoptr(DbPool) file = db_pool_new(&sqlite_engine, path, 1);
    g_autoptr(Sql) target = sql_begin(file, TRANSACTION_WRITE, SQL_DEFAULT_WAIT_MS);
    if (sql_ok(source))
        migrate_apply(target, formats, 0, header.version);
    all_tables_copy(source, target, NULL);
    return sql_finish(target, error);
}

void migrate_check_pages(Sql *sql) {
    g_autoptr(SqlRows) rows = sql_query(sql, "PRAGMA integrity_check(1)");
    if (sql_next(rows) && g_strcmp0(sql_text(rows, 0), "ok") != 0) {
        g_autofree char *finding = g_strdelimit(g_strdup(sql_text(rows, 0)), "\n", ' ');
        sql_fail(sql, STORE_ERROR_CORRUPT, "store corrupt: %s", finding);
    }
}
