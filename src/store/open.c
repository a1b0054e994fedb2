/* open.c: bring the database to this build's format: create it, upgrade it, or set it aside. */
#include "base/log.h"
#include "base/sync.h"
#include "store/files.h"
#include "store/migrate.h"
#include "store/private.h"
#include "store/tables/plain_errors.h"
#include "store/watch.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Long enough for another process to back up and upgrade a large store. */
enum { OPEN_WAIT_SECONDS = 120 };

static bool may_create(const Store *self, GError **error) {
    if (self->must_exist)
        g_set_error_literal(error, STORE_ERROR, STORE_ERROR_NOT_FOUND, "there is no store here");
    return !self->must_exist;
}

static void create_tables(Store *self, Sql *sql) {
    GError *error = NULL;
    g_auto(StoreKey) key = {0};
    if (key_load_or_create(&key, self->key_file, &error))
        store_adopt_key(self, &key);
    sql_adopt_error(sql, error);
    guint version = g_strv_length(self->formats);
    migrate_apply(sql, self->formats, 0, version);
    sql_exec(sql, "INSERT INTO store_header (version, key_check, tokens_created) VALUES (?1, ?2, ?3)",
             SQL_INT(version), SQL_TEXT(key.check), SQL_INT(token_markers_exist(self)));
    sql_notify(sql, STORE_TOPIC_LOSSES); /* running processes may have known another store here */
}

void store_keep_backup(Store *store, Sql *sql, const char *label) {
    g_autofree char *base = g_build_filename(store->state_dir, "backup", NULL);
    g_autofree char *path = files_dated_name(base, label);
    GError *error = NULL;
    g_auto(TempFile) temp =
        files_make_folder(store->state_dir, &error) ? temp_file_beside(path, &error) : NULL;
    if (temp && migrate_export(sql, store->formats, temp, &error) && files_move(temp, path, &error))
        log_info("the store as it was is kept in %s", path);
    g_prefix_error(&error, "backing the store up first: ");
    sql_adopt_error(sql, error);
}

static void upgrade_tables(Store *self, Sql *sql, guint from) {
    g_autofree char *label = g_strdup_printf("format%u", from);
    guint to = g_strv_length(self->formats);
    log_info("upgrading the store from format %u to %u", from, to);
    GPtrArray *errors = plain_errors_take(self, sql);
    store_keep_backup(self, sql, label);
    migrate_apply(sql, self->formats, from, to);
    plain_errors_put_sealed(sql, errors);
}

/* Reads the header and, unless the store is empty, the key that goes with it. */
static StoreHeader recognise(Store *self, Sql *sql) {
    StoreHeader header = migrate_read_header(sql);
    GError *error = NULL;
    if (header.version > 0 && !store_take_key(self, header.key_check, &error))
        sql_adopt_error(sql, error);
    if (header.tokens_created && sql_ok(sql))
        store_has_had_tokens(self, sql); /* leaves the markers */
    return header;
}

static bool prepare_tables(Store *self, GError **error) {
    guint known = g_strv_length(self->formats);
    g_autoptr(Sql) reader = store_read(self);
    StoreHeader header = recognise(self, reader);
    if (!sql_finish(reader, error) || (header.version == 0 && !may_create(self, error)))
        return false;
    if (header.version > known) {
        log_warn("the store is in format %u, but this Switchboard knows only format %u, so it will read the "
                 "store and not write to it; upgrade Switchboard",
                 header.version, known);
        self->said_newer = true;
    }
    if (header.version >= known)
        return true;

    g_autoptr(Sql) writer = sql_begin(self->pool, TRANSACTION_WRITE, OPEN_WAIT_SECONDS * 1000);
    header = recognise(self, writer); /* another process may have been first */
    if (sql_ok(writer) && header.version == 0)
        create_tables(self, writer);
    else if (sql_ok(writer) && header.version < known)
        upgrade_tables(self, writer, header.version);
    migrate_assign_id(writer, NULL);
    return sql_finish(writer, error);
}

static bool prepare_file(Store *self, bool suspect, GError **error) {
    if (!files_create(self->address, error))
        return false;
    g_autoptr(Sql) sql = store_read(self);
    sql_script(sql, "PRAGMA journal_mode = WAL");
    if (suspect)
        migrate_check_pages(sql);
    return sql_finish(sql, error) && prepare_tables(self, error);
}

static bool move_files(Store *self, const char *kept, GError **error) {
    /* The database goes last: a log left without it would be taken for the next one's. */
    static const char *const suffixes[] = {"-shm", "-wal", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *from = g_strconcat(self->address, suffixes[i], NULL);
        g_autofree char *to = g_strconcat(kept, suffixes[i], NULL);
        if (rename(from, to) != 0 && errno != ENOENT)
            return files_fail(error, "set aside", from);
    }
    return true;
}

static bool set_aside(Store *self, const GError *damage, GError **error) {
    g_autofree char *kept = files_dated_name(self->address, "corrupt");
    losses_note_earlier_store(self);
    if (!move_files(self, kept, error))
        return false;
    log_warn("%s; it is kept as %s, and an empty store takes its place", damage->message, kept);
    return true;
}

static bool is_missing_or_empty(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 ? file.st_size == 0 : errno == ENOENT;
}

/* A running process may still have a deleted or truncated file open, with its log and the log's index. The
 * new store must share none of them with it. */
static bool clear_remains(Store *self, GError **error) {
    if (token_markers_exist(self))
        losses_note_earlier_store(self);
    g_autofree char *index = g_strconcat(self->address, "-shm", NULL);
    g_autofree char *kept = files_dated_name(self->address, "lost");
    return access(index, F_OK) != 0 || move_files(self, kept, error);
}

/* Checking every page at each start would be slow, so only a process that has met damage asks for it. */
static bool connect_sqlite(Store *self, GError **error) {
    if (is_missing_or_empty(self->address) && !may_create(self, error))
        return false;
    g_autofree char *marker = g_strconcat(self->address, ".suspect", NULL);
    db_pool_set_damage_marker(self->pool, marker);
    g_autoptr(StoreLock) lock = store_lock(self, "open", deadline_in(OPEN_WAIT_SECONDS), error);
    if (!lock || (is_missing_or_empty(self->address) && !clear_remains(self, error)))
        return false;
    g_autoptr(GError) failure = NULL;
    bool ready = prepare_file(self, access(marker, F_OK) == 0, &failure);
    if (g_error_matches(failure, STORE_ERROR, STORE_ERROR_CORRUPT))
        ready = set_aside(self, failure, error) && prepare_file(self, false, error);
    else if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    if (ready)
        unlink(marker);
    return ready;
}

bool store_connect(Store *self, GError **error) {
    bool ready = self->engine == &sqlite_engine ? connect_sqlite(self, error) : prepare_tables(self, error);
    if (!ready)
        g_prefix_error(error, "opening %s: ", self->location);
    return ready;
}
