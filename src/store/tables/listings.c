#include "store/tables/listings.h"

#include "store/engine/sql.h"
#include "store/private.h"
#include "store/tables/retention.h"
#include "store/watch.h"

#define STDERR_CONTEXT "stderr tail"
#define CLOCKS_AGREE_WITHIN G_TIME_SPAN_MINUTE

void stored_listing_free(StoredListing *self) {
    g_free(self->instructions);
    g_free(self->capabilities);
    g_free(self->server_info);
    g_free(self->era);
    g_free(self->tools);
    g_free(self->content_hash);
    g_free(self);
}

void stored_status_free(StoredStatus *self) {
    g_free(self->state);
    g_free(self->error);
    g_free(self->stderr_tail);
    g_free(self->user);
    g_free(self);
}

bool listing_get(Store *store, const BackendKey *key, StoredListing **listing, GError **error) {
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows =
        sql_query(sql,
                  "SELECT instructions, capabilities, era, content_hash, listed_at, tools, server_info"
                  " FROM listings WHERE definition = ?1 AND user_id = ?2",
                  SQL_TEXT(key->definition), sql_or_empty(key->user));
    *listing = NULL;
    if (sql_next(rows)) {
        size_t size = 0;
        const char *tools = sql_blob(rows, 5, &size);
        *listing = g_new(StoredListing, 1);
        **listing = (StoredListing){
            .instructions = g_strdup(sql_text(rows, 0)),
            .capabilities = g_strdup(sql_text(rows, 1)),
            .era = g_strdup(sql_text(rows, 2)),
            .content_hash = g_strdup(sql_text(rows, 3)),
            .listed_at = sql_int(rows, 4),
            .tools = g_strndup(tools, size),
            .server_info = g_strdup(sql_text(rows, 6)),
        };
    }
    return sql_finish(sql, error);
}

bool listing_put(Store *store, const BackendKey *key, const StoredListing *listing, GError **error) {
    g_autoptr(Sql) sql = store_write_for(store, key);
    if (!sql_query_int(sql,
                       "SELECT 1 FROM listings WHERE definition = ?1 AND user_id = ?2 AND content_hash = ?3",
                       SQL_TEXT(key->definition), sql_or_empty(key->user), SQL_TEXT(listing->content_hash)))
        sql_notify(sql, STORE_TOPIC_LISTINGS);
    sql_exec(
        sql,
        "INSERT INTO listings (definition, user_id, instructions, capabilities, era, content_hash,"
        " listed_at, tools, server_info) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)"
        " ON CONFLICT (definition, user_id) DO UPDATE SET instructions = ?3, capabilities = ?4, era = ?5,"
        " content_hash = ?6, listed_at = ?7, tools = ?8, server_info = ?9",
        SQL_TEXT(key->definition), sql_or_empty(key->user), SQL_TEXT(listing->instructions),
        SQL_TEXT(listing->capabilities), SQL_TEXT(listing->era), SQL_TEXT(listing->content_hash),
        SQL_INT(listing->listed_at), SQL_BLOB(listing->tools, strlen(listing->tools)),
        SQL_TEXT(listing->server_info));
    return sql_finish(sql, error);
}

static char *error_context(const BackendKey *key) {
    return g_strjoin("\n", "backend error", key->definition, key->user, NULL);
}

GBytes *listing_status_seal_error(Store *store, const BackendKey *key, const char *text) {
    g_autofree char *context = error_context(key);
    return store_seal(store, context, text);
}

static StoredStatus *read_status(Store *store, const char *definition, SqlRows *rows, gint64 now) {
    const char *user = *sql_text(rows, 4) ? sql_text(rows, 4) : NULL;
    g_autofree char *context = error_context(&(BackendKey){.definition = definition, .user = user});
    StoredStatus *status = g_new(StoredStatus, 1);
    *status = (StoredStatus){
        .state = g_strdup(sql_text(rows, 0)),
        .error = store_unseal(store, context, rows, 1),
        .updated_at = sql_int(rows, 2) > now + CLOCKS_AGREE_WITHIN ? 0 : sql_int(rows, 2),
        .stderr_tail = store_unseal(store, STDERR_CONTEXT, rows, 3),
        .user = g_strdup(user),
    };
    return status;
}

GPtrArray *listing_statuses_get(Store *store, const BackendKey *key, GError **error) {
    gint64 now = g_get_real_time();
    g_autoptr(GPtrArray) statuses = g_ptr_array_new_with_free_func((GDestroyNotify)stored_status_free);
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows =
        sql_query(sql,
                  "SELECT state, sealed_error, updated_at, stderr_tail, user_id FROM listing_statuses"
                  " WHERE definition = ?1 AND (user_id IN ('', ?2) OR updated_at > ?3)"
                  " ORDER BY CASE WHEN user_id IN ('', ?2) THEN 0 WHEN state <> 'ready' THEN 1 ELSE 2 END,"
                  " updated_at DESC LIMIT ?4",
                  SQL_TEXT(key->definition), sql_or_empty(key->user), SQL_INT(now - USER_STATUS_COUNTS_FOR),
                  SQL_INT(MAX_USER_STATUSES + 1));
    while (sql_next(rows))
        g_ptr_array_add(statuses, read_status(store, key->definition, rows, now));
    return sql_finish(sql, error) ? g_steal_pointer(&statuses) : NULL;
}

const StoredStatus *stored_status_of(const GPtrArray *statuses, const char *user) {
    for (guint i = 0; i < statuses->len; i++)
        if (g_strcmp0(((const StoredStatus *)statuses->pdata[i])->user, user) == 0)
            return statuses->pdata[i];
    return NULL;
}

bool listing_status_put(Store *store, const BackendKey *key, const StoredStatus *status, GError **error) {
    g_autoptr(Sql) sql = store_write_for(store, key);
    g_autoptr(GBytes) cause = status->error ? listing_status_seal_error(store, key, status->error) : NULL;
    g_autoptr(GBytes) tail =
        status->stderr_tail ? store_seal(store, STDERR_CONTEXT, status->stderr_tail) : NULL;
    sql_exec(sql,
             "INSERT INTO listing_statuses (definition, user_id, state, sealed_error, stderr_tail,"
             " updated_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (definition, user_id)"
             " DO UPDATE SET state = ?3, sealed_error = ?4,"
             " stderr_tail = ?5, updated_at = ?6",
             SQL_TEXT(key->definition), sql_or_empty(key->user), SQL_TEXT(status->state),
             cause ? sql_bytes(cause) : SQL_NULL, tail ? sql_bytes(tail) : SQL_NULL,
             SQL_INT(status->updated_at));
    return sql_finish(sql, error);
}

bool listings_keep(Store *store, const BackendKey *keys, size_t count, gint64 now, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    for (size_t i = 0; i < count; i++)
        retention_renew(sql, &keys[i], now);
    retention_expire(sql, now - LISTINGS_KEPT_FOR);
    retention_expire_models(sql, now - REPLACED_MODEL_KEPT_FOR);
    return sql_finish(sql, error);
}

static void item_free(void *data) {
    InventoryItem *item = data;
    g_free(item->definition);
    g_free(item->user);
    g_free(item->content_hash);
    g_free(item);
}

static void add_item(GPtrArray *items, SqlRows *rows) {
    const char *user = sql_text(rows, 1);
    InventoryItem *item = g_new(InventoryItem, 1);
    *item = (InventoryItem){g_strdup(sql_text(rows, 0)), *user ? g_strdup(user) : NULL,
                            g_strdup(sql_text(rows, 2))};
    g_ptr_array_add(items, item);
}

GPtrArray *inventory_listings(Store *store, GError **error) {
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(item_free);
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows = sql_query(sql, "SELECT definition, user_id, content_hash FROM listings");
    while (sql_next(rows))
        add_item(items, rows);
    return sql_finish(sql, error) ? g_steal_pointer(&items) : NULL;
}

bool inventory_drop_listing(Store *store, const BackendKey *key, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    if (sql_exec(sql, "DELETE FROM listings WHERE definition = ?1 AND user_id = ?2",
                 SQL_TEXT(key->definition), sql_or_empty(key->user)))
        sql_notify(sql, STORE_TOPIC_LISTINGS);
    return sql_finish(sql, error);
}
