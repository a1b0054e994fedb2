#include "store/backup.h"

#include "store/all_tables.h"
#include "store/files.h"
#include "store/migrate.h"
#include "store/private.h"
#include "store/tables/tokens.h"
#include "store/watch.h"

#include <sys/stat.h>

static StoreHeader read_header(Sql *sql) {
    StoreHeader header = migrate_read_header(sql);
    if (header.version == 0)
        sql_fail(sql, STORE_ERROR_INVALID, "it is empty");
    return header;
}

/* A store that routers use is in WAL mode, and a backup is not. */
static bool may_replace(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0)
        return true;
    if (!S_ISREG(file.st_mode) || file.st_size == 0)
        return S_ISREG(file.st_mode);
    g_autoptr(DbPool) pool = db_pool_new(&sqlite_engine, path, 1);
    g_autoptr(Sql) sql = sql_begin(pool, TRANSACTION_READ, SQL_DEFAULT_WAIT_MS);
    read_header(sql);
    return sql_query_int(sql, "SELECT journal_mode <> 'wal' FROM pragma_journal_mode");
}

bool store_backup(Store *store, const char *path, GError **error) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    /* The store's own journal may be empty just now. */
    bool own = g_str_has_prefix(absolute, store->address) &&
               (absolute[strlen(store->address)] == '-' || absolute[strlen(store->address)] == '\0');
    if (own || !may_replace(absolute)) {
        g_set_error(error, STORE_ERROR, STORE_ERROR_EXISTS,
                    "%s exists and is not a backup, so it is left alone", path);
        return false;
    }
    g_autoptr(Sql) source = store_snapshot(store);
    return migrate_export_atomically(source, store->formats, absolute, error);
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

/* `source` and `target` have this build's format and the same key. */
static bool replace_contents(Store *store, Sql *source, Sql *target, RestoreReport *report, GError **error) {
    bool tokens_created = migrate_read_header(target).tokens_created;
    tokens_created |= migrate_read_header(source).tokens_created;
    report->rows =
        all_tables_copy(source, target, (const char *const[]){"revocations", "store_topics", NULL});
    migrate_assign_id(target);
    if (tokens_created)
        store_note_token_created(store, target);
    sql_notify_all(target);

    gint64 now = g_get_real_time();
    report->live_tokens = count_live_tokens(target, now);
    report->kept_revoked = count_live_tokens(source, now) - report->live_tokens;
    return sql_finish(target, error);
}

/* Listings and vectors can be made again; these cannot. */
static bool holds_originals(Sql *sql) {
    return sql_query_int(
        sql, "SELECT 1 FROM registrations UNION SELECT 1 FROM tokens UNION SELECT 1 FROM credentials");
}

static StoreHeader check_backup(Store *store, Sql *backup) {
    StoreHeader header = read_header(backup);
    migrate_check_pages(backup);
    if (header.version > g_strv_length(store->formats))
        sql_fail(backup, STORE_ERROR_NEWER, "a later Switchboard wrote it, in format %u", header.version);
    GError *error = NULL;
    if (sql_ok(backup) &&
        !key_load_matching(&store->key, store->key_file, header.key_check, "backup", &error))
        sql_adopt_error(backup, error);
    return header;
}

/* Restoring is what people do about a corrupt store, so look for damage and have it set aside. */
static bool connect_for_restore(Store *store, GError **error) {
    if (!store_connect(store, error))
        return false;
    g_autoptr(GError) problem = NULL;
    store_check(store, &problem);
    return !g_error_matches(problem, STORE_ERROR, STORE_ERROR_CORRUPT) || store_connect(store, error);
}

static bool restore_current(Store *store, Sql *backup, RestoreReport *report, GError **error) {
    if (!connect_for_restore(store, error))
        return false;
    g_autoptr(Sql) target = store_write(store);
    if (holds_originals(target))
        store_keep_backup(store, target, "replaced");
    return replace_contents(store, backup, target, report, error);
}

/* Upgrades a copy, so that the backup itself stays as it is. */
static bool restore_older(Store *store, Sql *backup, guint version, RestoreReport *report, GError **error) {
    g_autofree char *base = g_build_filename(store->state_dir, "restore", NULL);
    g_auto(TempFile) temp = files_make_folder(store->state_dir, error) ? temp_file_beside(base, error) : NULL;
    if (!temp || !migrate_export(backup, store->formats, temp, error))
        return false;
    g_autoptr(DbPool) pool = db_pool_new(&sqlite_engine, temp, 1);
    g_autoptr(Sql) upgraded = sql_begin(pool, TRANSACTION_WRITE, SQL_DEFAULT_WAIT_MS);
    migrate_apply(upgraded, store->formats, version, g_strv_length(store->formats));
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
    if (!g_str_equal(source->key.check, target->key.check))
        sql_fail(to, STORE_ERROR_KEY, "%s was sealed with another key", target->location);
    if (holds_originals(to))
        sql_fail(to, STORE_ERROR_EXISTS,
                 "%s already holds backends, tokens or credentials; to replace them, use backup and restore",
                 target->location);
    return replace_contents(target, from, to, report, error);
}
