#include "store/losses.h"

#include "base/log.h"
#include "store/files.h"
#include "store/migrate.h"
#include "store/private.h"
#include "store/tables/audit_log.h"
#include "store/watch.h"

#define COUNT_ORIGINALS "(SELECT COUNT(*) FROM registrations) + (SELECT COUNT(*) FROM tokens)"

/* The SQLite file moves with its folder, so its note is not named after the path. */
static char *note_path(const Store *store) {
    return store->engine == &sqlite_engine
               ? g_build_filename(store->state_dir, "last-store", NULL)
               : g_strdup_printf("%s/last-store-%s", store->state_dir, store->location_hash);
}

/* NULL if no store has been seen there. */
static char *read_note(const Store *store) {
    g_autofree char *path = note_path(store);
    g_autofree char *id = NULL;
    return g_file_get_contents(path, &id, NULL, NULL) && *g_strstrip(id) ? g_steal_pointer(&id) : NULL;
}

/* A replica can serve without a state folder that it may write, and a full disk is reported otherwise. */
static void write_note(const Store *store, const char *id) {
    g_autofree char *path = note_path(store);
    g_autoptr(GError) error = NULL;
    if (!files_make_folder(store->state_dir, &error) ||
        !g_file_set_contents_full(path, id, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error))
        log_debug("a loss of the store could go unnoticed here: %s", error->message);
}

void losses_note_earlier_store(const Store *store) {
    g_autofree char *known = read_note(store);
    if (!known)
        write_note(store, "unknown");
}

void losses_count_originals(Sql *sql) {
    sql_exec(sql, "UPDATE store_header SET originals = " COUNT_ORIGINALS);
}

static void add_loss(Sql *sql, const char *id, bool emptied) {
    sql_exec(sql,
             "INSERT INTO store_losses (store_id, emptied, noticed_at, settled) VALUES (?1, ?2, ?3, 0)"
             " ON CONFLICT DO NOTHING",
             SQL_TEXT(id), SQL_INT(emptied), SQL_INT(g_get_real_time()));
}

static bool is_emptied(Sql *sql) {
    return sql_query_int(sql, "SELECT 1 FROM store_header WHERE originals > " COUNT_ORIGINALS);
}

static bool is_replaced(Sql *sql, const char *known) {
    return known && sql_query_int(sql,
                                  "SELECT 1 FROM store_header WHERE store_id <> ?1"
                                  " AND NOT EXISTS (SELECT 1 FROM store_losses WHERE store_id = ?1)",
                                  SQL_TEXT(known));
}

static bool has_new_loss(Store *store, const char *known) {
    g_autoptr(Sql) sql = store_read(store);
    return is_replaced(sql, known) || is_emptied(sql);
}

static bool record_loss(Store *store, const char *known, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    if (is_replaced(sql, known))
        add_loss(sql, known, false);
    if (is_emptied(sql)) {
        /* It becomes another store, so that its backups cannot replace those from before. */
        g_autofree char *id = migrate_read_id(sql);
        add_loss(sql, id, true);
        sql_exec(sql, "UPDATE store_header SET store_id = ''");
        migrate_assign_id(sql, NULL);
        losses_count_originals(sql);
    }
    /* Another replica, with a new state folder, may have made it. */
    if (store_has_had_tokens(store, sql))
        store_note_token_created(store, sql);
    sql_notify(sql, STORE_TOPIC_LOSSES);
    return sql_finish(sql, error);
}

static char *describe_loss(Sql *sql) {
    g_autoptr(SqlRows) rows = sql_query(
        sql, "SELECT emptied, noticed_at FROM store_losses WHERE settled = 0 ORDER BY noticed_at DESC");
    if (!sql_next(rows))
        return NULL;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(sql_int(rows, 1) / G_USEC_PER_SEC);
    g_autofree char *date = time ? g_date_time_format_iso8601(time) : NULL;
    return g_strdup_printf("%s (noticed %s)",
                           sql_int(rows, 0)
                               ? "backends or tokens were deleted from the store, and not by Switchboard"
                               : "the store was lost or replaced, and what it held is missing",
                           date ? date : "earlier");
}

/* The note is read before the store and changed only after the loss is in the store, so that neither a crash
 * nor a race with another process can hide one. */
bool store_find_loss(Store *store, char **loss, GError **error) {
    *loss = NULL;
    g_autofree char *known = read_note(store);
    if (has_new_loss(store, known) && !record_loss(store, known, error))
        return false;
    g_autoptr(Sql) sql = store_snapshot(store);
    g_autofree char *id = migrate_read_id(sql);
    bool accounted_for = !is_replaced(sql, known);
    g_autofree char *found = describe_loss(sql);
    if (!sql_finish(sql, error))
        return false;
    if (id && accounted_for && g_strcmp0(known, id) != 0)
        write_note(store, id);
    *loss = g_steal_pointer(&found);
    return true;
}

void losses_log(Store *store) {
    g_autofree char *loss = NULL;
    g_autoptr(GError) error = NULL;
    if (!store_find_loss(store, &loss, &error))
        log_warn("cannot tell whether the store is the one that was here: %s", error->message);
    else if (loss)
        log_warn("%s. " STORE_LOSS_FIX, loss);
}

static gint64 settle_all(Sql *sql) {
    return sql_exec(sql, "UPDATE store_losses SET settled = 1 WHERE settled = 0");
}

void losses_settle_restored(Sql *sql, const char *replaced_id) {
    add_loss(sql, replaced_id, false);
    settle_all(sql);
    /* It is back, and so can be lost again. */
    sql_exec(sql, "DELETE FROM store_losses WHERE store_id IN (SELECT store_id FROM store_header)");
    losses_count_originals(sql);
}

bool store_accept_losses(Store *store, gint64 *accepted, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    *accepted = settle_all(sql);
    if (*accepted)
        audit_log_add(sql, &(AuditRecord){.action = "store.accept"});
    return sql_finish(sql, error);
}
