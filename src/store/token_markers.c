/* token_markers.c: that a token has existed is kept outside the database too, so that no loss of the database
 * reopens anonymous access.
 *
 * The marker in the state folder holds for whichever store is opened from there: a forgotten --store is such
 * a loss too. A replica's state folder may be new at each start, but its key cannot be, so a key that is kept
 * elsewhere gets a marker beside it. That one names the location, since unrelated stores may share a key. */
#include "base/log.h"
#include "store/files.h"
#include "store/private.h"

#include <unistd.h>

static char *folder_marker(const Store *store) {
    return g_build_filename(store->state_dir, "tokens-required", NULL);
}

/* NULL if the key is in the state folder. */
static char *key_marker(const Store *store) {
    g_autofree char *folder = g_path_get_dirname(store->key_file);
    return g_str_equal(folder, store->state_dir)
               ? NULL
               : g_strdup_printf("%s.tokens-required-%s", store->key_file, store->location_hash);
}

static bool exists(const char *path) {
    return path && access(path, F_OK) == 0;
}

bool token_markers_exist(const Store *store) {
    g_autofree char *in_folder = folder_marker(store);
    g_autofree char *by_key = key_marker(store);
    return exists(in_folder) || exists(by_key);
}

static bool create(const char *path, GError **error) {
    if (exists(path))
        return true;
    if (!files_create(path, error))
        return false;
    files_sync_parent(path);
    return true;
}

/* Either is enough: a key is often mounted read-only, and a replica needs no state folder. */
static void write_markers(const Store *store) {
    g_autofree char *in_folder = folder_marker(store);
    g_autofree char *by_key = key_marker(store);
    g_autoptr(GError) error = NULL;
    bool written = files_make_folder(store->state_dir, &error) && create(in_folder, &error);
    written |= by_key && create(by_key, NULL);
    if (!written)
        log_warn("if the store is lost, a restart here will allow anonymous access: %s", error->message);
}

void store_note_token_created(Store *store, Sql *sql) {
    sql_exec(sql, "UPDATE store_header SET tokens_created = 1");
    if (sql_ok(sql))
        write_markers(store);
}

bool store_has_had_tokens(Store *store, Sql *sql) {
    if (atomic_load(&store->had_tokens))
        return true;
    bool in_store = sql_query_int(sql, "SELECT tokens_created FROM store_header");
    if (!in_store && !token_markers_exist(store))
        return false;
    /* Each replica keeps markers of its own, whichever one made the token. */
    if (!atomic_exchange(&store->had_tokens, true) && in_store)
        write_markers(store);
    return true;
}
