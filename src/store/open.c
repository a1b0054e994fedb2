/* open.c: bring the database to this build's format: create it, upgrade it, or set it aside. */
#include "base/log.h"
#include "base/sync.h"
#include "store/files.h"
#include "store/migrate.h"
#include "store/private.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Long enough for another process to back up and upgrade a large store. */
enum { OPEN_WAIT_SECONDS = 120 };

/* Beside a SQLite file, so that losing the file to corruption does not reopen anonymous access. */
static char *tokens_marker(const Store *self) {
    return self->engine == &sqlite_engine ? g_build_filename(self->state_dir, "tokens-required", NULL) : NULL;
}

void store_note_token_created(Store *store, Sql *sql) {
    sql_exec(sql, "UPDATE store_header SET tokens_created = 1");
    g_autofree char *marker = tokens_marker(store);
    GError *error = NULL;
    if (marker && sql_ok(sql) && !files_create(marker, &error))
        sql_adopt_error(sql, error);
}

static bool may_create(const Store *self, GError **error) {
    if (self->must_exist)
        g_set_error_literal(error, STORE_ERROR, STORE_ERROR_NOT_FOUND, "there is no store here");
    return !self->must_exist;
}

static void create_tables(Store *self, Sql *sql) {
    GError *error = NULL;
    if (!key_load_or_create(&self->key, self->key_file, &error))
        sql_adopt_error(sql, error);
    guint version = g_strv_length(self->formats);
    migrate_apply(sql, self->formats, 0, version);
    g_autofree char *marker = tokens_marker(self);
    sql_exec(sql, "INSERT INTO store_header (version, key_check, tokens_created) VALUES (?1, ?2, ?3)",
             SQL_INT(version), SQL_TEXT(self->key.check), SQL_INT(marker && access(marker, F_OK) == 0));
}

void store_keep_backup(Store *store, Sql *sql, const char *label) {
    g_autofree char *base = g_build_filename(store->state_dir, "backup", NULL);
    g_autofree char *path = files_dated_name(base, label);
    GError *error = NULL;
    if (files_make_folder(store->state_dir, &error) &&
        migrate_export_atomically(sql, store->formats, path, &error))
        log_info("the store as it was is kept in %s", path);
    g_prefix_error(&error, "backing the store up first: ");
    sql_adopt_error(sql, error);
}

static void upgrade_tables(Store *self, Sql *sql, guint from) {
    g_autofree char *label = g_strdup_printf("format%u", from);
    guint to = g_strv_length(self->formats);
    log_info("upgrading the store from format %u to %u", from, to);
    store_keep_backup(self, sql, label);
    migrate_apply(sql, self->formats, from, to);
}

/* Reads the header and, unless the store is empty, the key that goes with it. */
static StoreHeader recognise(Store *self, Sql *sql) {
    StoreHeader header = migrate_read_header(sql);
    GError *error = NULL;
    if (header.version > 0 &&
        !key_load_matching(&self->key, self->key_file, header.key_check, "store", &error))
        sql_adopt_error(sql, error);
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
    migrate_assign_id(writer);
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

static bool set_aside(Store *self, const GError *damage, GError **error) {
    g_autofree char *kept = files_dated_name(self->address, "corrupt");
    /* The database goes last: a log left without it would be taken for the next one's. */
    static const char *const suffixes[] = {"-shm", "-wal", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *from = g_strconcat(self->address, suffixes[i], NULL);
        g_autofree char *to = g_strconcat(kept, suffixes[i], NULL);
        if (rename(from, to) != 0 && errno != ENOENT)
            return files_fail(error, "set aside", from);
    }
    log_warn(
        "%s; it is kept as %s, and an empty store takes its place ('switchboard restore' loads a backup)",
        damage->message, kept);
    return true;
}

/* Checking every page at each start would be slow, so only a process that has met damage asks for it. */
static bool connect_sqlite(Store *self, GError **error) {
    if (access(self->address, F_OK) != 0 && errno == ENOENT && !may_create(self, error))
        return false;
    g_autofree char *marker = g_strconcat(self->address, ".suspect", NULL);
    db_pool_set_damage_marker(self->pool, marker);
    g_autoptr(StoreLock) lock = store_lock(self, "open", deadline_in(OPEN_WAIT_SECONDS), error);
    if (!lock)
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
