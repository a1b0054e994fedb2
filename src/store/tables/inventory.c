#include "store/tables/inventory.h"

#include "store/engine/sql.h"
#include "store/watch.h"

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
