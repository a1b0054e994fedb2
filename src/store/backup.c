#include "store/backup.h"

#include "base/log.h"
#include "store/all_tables.h"
#include "store/files.h"
#include "store/losses.h"
#include "store/migrate.h"
#include "store/private.h"
#include "store/tables/audit_log.h"
#include "store/tables/plain_errors.h"
#include "store/tables/tokens.h"
#include "store/watch.h"

#include <sys/stat.h>

static StoreHeader read_header(Sql *sql) {
    StoreHeader header = migrate_read_header(sql);
    if (header.version == 0)
        sql_fail(sql, STORE_ERROR_INVALID, "it is empty");
    return header;
}

/* What lies where a backup is to go. */
typedef enum {
    TARGET_FREE,          /* nothing, or an earlier backup of this store */
    TARGET_NO_BACKUP,     /* refused */
    TARGET_FOREIGN,       /* a backup of another store: refused */
    TARGET_WORTH_KEEPING, /* a backup that may hold what the new one will not: it gets another name */
} Target;

/* A token never goes without leaving a revocation, unless the store has been put back to an earlier day. */
static bool has_unknown_token(Sql *backup, Sql *store) {
    g_autoptr(SqlRows) rows = sql_query(backup, "SELECT id FROM tokens");
    while (sql_next(rows))
        if (!sql_query_int(store,
                           "SELECT 1 FROM tokens WHERE id = ?1 UNION SELECT 1 FROM revocations"
                           " WHERE token_id = ?1",
                           SQL_TEXT(sql_text(rows, 0))))
            return true;
    return false;
}

/* Listings and vectors can be made again; these cannot. */
static bool holds_originals(Sql *sql) {
    return sql_query_int(
        sql, "SELECT 1 FROM registrations UNION SELECT 1 FROM tokens UNION SELECT 1 FROM credentials");
}

static Target judge_backup(Store *store, Sql *source, Sql *backup, const StoreHeader *header) {
    g_auto(StoreKey) retired = {0};
    if (header->version == 1 &&
        !key_load_matching(&retired, store->key_file, header->key_check, "backup", NULL))
        return TARGET_FOREIGN;
    /* Format 1 has no id to go by, and a store that replaces another has the same key. */
    if (header->version == 1)
        return sql_query_int(source, "SELECT 1 FROM store_losses WHERE settled = 0") ? TARGET_FOREIGN
                                                                                     : TARGET_WORTH_KEEPING;
    g_autofree char *own_id = migrate_read_id(source);
    g_autofree char *id = migrate_read_id(backup);
    if (g_strcmp0(id, own_id) != 0)
        return TARGET_FOREIGN;
    return has_unknown_token(backup, source) || (holds_originals(backup) && !holds_originals(source))
               ? TARGET_WORTH_KEEPING
               : TARGET_FREE;
}

static Target judge_target(Store *store, Sql *source, const char *path) {
    /* The store's own journal may be empty just now. */
    if (g_str_has_prefix(path, store->address) && strchr("-", path[strlen(store->address)]))
        return TARGET_NO_BACKUP;
    struct stat file;
    if (stat(path, &file) != 0)
        return TARGET_FREE;
    if (!S_ISREG(file.st_mode) || file.st_size == 0)
        return S_ISREG(file.st_mode) ? TARGET_FREE : TARGET_NO_BACKUP;
    g_autoptr(DbPool) pool = db_pool_new(&sqlite_engine, path, 1);
    g_autoptr(Sql) backup = sql_begin(pool, TRANSACTION_READ, SQL_DEFAULT_WAIT_MS);
    StoreHeader header = read_header(backup);
    /* A store that routers use is in WAL mode, and a backup is not. */
    if (!sql_query_int(backup, "SELECT journal_mode <> 'wal' FROM pragma_journal_mode"))
        return TARGET_NO_BACKUP;
    return judge_backup(store, source, backup, &header);
}

bool store_backup(Store *store, const char *path, GError **error) {
    /* The store may have been emptied since it was opened, and must then get its new id first. */
    g_autofree char *loss = NULL;
    if (!store_find_loss(store, &loss, error))
        return false;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autoptr(Sql) source = store_snapshot(store);
    Target target = judge_target(store, source, absolute);
    if (target == TARGET_NO_BACKUP)
        sql_fail(source, STORE_ERROR_EXISTS, "%s exists and is not a backup, so it is left alone", path);
    if (target == TARGET_FOREIGN)
        sql_fail(source, STORE_ERROR_EXISTS,
                 "%s is a backup of another store, or of this one before it was lost, so it is left alone; "
                 "restore it, move it away, or name another file",
                 path);
    if (!sql_ok(source))
        return sql_finish(source, error);

    g_auto(TempFile) temp = temp_file_beside(absolute, error);
    if (!temp || !migrate_export(source, store->formats, temp, error))
        return false;
    if (target == TARGET_WORTH_KEEPING) {
        g_autofree char *kept = files_dated_name(absolute, "earlier");
        if (!files_move(absolute, kept, error))
            return false;
        log_info("the earlier backup may hold what this one does not, so it is kept as %s", kept);
    }
    return files_move(temp, absolute, error);
}

static gint64 count_live_tokens(Sql *sql, gint64 now) {
    g_autoptr(GPtrArray) tokens = tokens_read(sql);
    gint64 live = 0;
    for (guint i = 0; i < tokens->len; i++) {
        const StoredToken *token = tokens->pdata[i];
        live += stored_token_is_live(token, now);
    }
    return live;
}

/* `source` and `target` have this build's format. `key` is the source's, and the target keeps its own. */
static bool replace_contents(Store *store, Sql *source, const StoreKey *key, Sql *target, const char *action,
                             RestoreReport *report, GError **error) {
    /* Parcels are handles that callers still hold, and the marks of consent and sign-ins that are used up. */
    static const char *const merged[] = {"revocations", "store_topics", "store_losses",
                                         "audit_log",   "parcels",      NULL};
    bool tokens_created = store_has_had_tokens(store, target) || migrate_read_header(source).tokens_created;
    g_autofree char *replaced_id = migrate_read_id(target);
    report->rows = all_tables_copy(source, target, merged);
    if (!g_str_equal(key->check, store_key(store)->check))
        rotation_reseal(target, key, store_key(store), &(RotationReport){0});
    audit_log_add(target, &(AuditRecord){.action = action});
    revocations_exchange(store, target);
    migrate_assign_id(target, replaced_id);
    losses_settle_restored(target, replaced_id);
    if (tokens_created)
        store_note_token_created(store, target);
    sql_notify_all(target);

    gint64 now = g_get_real_time();
    report->live_tokens = count_live_tokens(target, now);
    report->kept_revoked = count_live_tokens(source, now) - report->live_tokens;
    return sql_finish(target, error);
}

static StoreHeader check_backup(Store *store, Sql *backup) {
    StoreHeader header = read_header(backup);
    migrate_check_pages(backup);
    if (header.version > g_strv_length(store->formats))
        sql_fail(backup, STORE_ERROR_NEWER, "a later Switchboard wrote it, in format %u", header.version);
    GError *error = NULL;
    g_auto(StoreKey) key = {0};
    if (sql_ok(backup) && key_load_matching(&key, store->key_file, header.key_check, "backup", &error))
        store_adopt_key(store, &key); /* until the store is opened */
    sql_adopt_error(backup, error);
    return header;
}

/* Restoring is what people do about a corrupt store, so look for damage and have it set aside. */
static bool connect_for_restore(Store *store, GError **error) {
    if (!store_connect(store, error))
        return false;
    g_autoptr(GError) problem = NULL;
    store_check_pages(store, &problem);
    if (g_error_matches(problem, STORE_ERROR, STORE_ERROR_CORRUPT) && !store_connect(store, error))
        return false;
    g_autofree char *loss = NULL; /* only one that has been recorded can be settled */
    return store_find_loss(store, &loss, error);
}

static bool restore_current(Store *store, Sql *backup, RestoreReport *report, GError **error) {
    const StoreKey *key = store_key(store);
    if (!connect_for_restore(store, error))
        return false;
    g_autoptr(Sql) target = store_write(store);
    if (holds_originals(target))
        store_keep_backup(store, target, "replaced");
    return replace_contents(store, backup, key, target, "store.restore", report, error);
}

/* Upgrades a copy, so that the backup itself stays as it is. */
static bool restore_older(Store *store, Sql *backup, guint version, RestoreReport *report, GError **error) {
    g_autofree char *base = g_build_filename(store->state_dir, "restore", NULL);
    g_auto(TempFile) temp = files_make_folder(store->state_dir, error) ? temp_file_beside(base, error) : NULL;
    if (!temp || !migrate_export(backup, store->formats, temp, error))
        return false;
    g_autoptr(DbPool) pool = db_pool_new(&sqlite_engine, temp, 1);
    g_autoptr(Sql) upgraded = sql_begin(pool, TRANSACTION_WRITE, SQL_DEFAULT_WAIT_MS);
    GPtrArray *errors = plain_errors_take(store, upgraded);
    migrate_apply(upgraded, store->formats, version, g_strv_length(store->formats));
    plain_errors_put_sealed(upgraded, errors);
    return restore_current(store, upgraded, report, error);
}

bool store_restore(const StoreOptions *options, const char *path, RestoreReport *report, GError **error) {
    g_autoptr(Store) store = store_new(options, error);
    if (!store)
        return false;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        g_set_error(error, STORE_ERROR, STORE_ERROR_NOT_FOUND, "there is no file %s", path);
        return false;
    }
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autoptr(DbPool) pool = db_pool_new(&sqlite_engine, absolute, 1);
    g_autoptr(Sql) backup = sql_begin(pool, TRANSACTION_SNAPSHOT, SQL_DEFAULT_WAIT_MS);
    StoreHeader header = check_backup(store, backup);
    if (!sql_ok(backup)) {
        bool usable = sql_finish(backup, error);
        g_prefix_error(error, "%s is not a usable backup: ", path);
        return usable;
    }
    if (header.version < g_strv_length(store->formats))
        return restore_older(store, backup, header.version, report, error);
    return restore_current(store, backup, report, error);
}

bool store_copy(Store *source, Store *target, RestoreReport *report, GError **error) {
    g_autoptr(Sql) from = store_snapshot(source);
    g_autoptr(Sql) to = store_write(target);
    StoreHeader header = migrate_read_header(from);
    if (header.version > g_strv_length(target->formats))
        migrate_fail_newer(to, "source", header.version, target->formats);
    if (!g_str_equal(header.key_check, store_key(target)->check))
        sql_fail(to, STORE_ERROR_KEY, "%s was sealed with another key", target->location);
    if (holds_originals(to))
        sql_fail(to, STORE_ERROR_EXISTS,
                 "%s already holds backends, tokens or credentials; to replace them, use backup and restore",
                 target->location);
    return replace_contents(target, from, store_key(target), to, "store.copy", report, error);
}
