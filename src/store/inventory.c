#include "store/inventory.h"

#include "base/hash.h"
#include "store/sql.h"

static void item_free(void *data) {
    InventoryItem *item = data;
    g_free(item->definition);
    g_free(item->user);
    g_free(item->mark);
    g_free(item);
}

static void add_item(GPtrArray *items, SqlRows *rows, const char *mark) {
    const char *user = sql_text(rows, 1);
    InventoryItem *item = g_new(InventoryItem, 1);
    *item = (InventoryItem){g_strdup(sql_text(rows, 0)), *user ? g_strdup(user) : NULL, g_strdup(mark)};
    g_ptr_array_add(items, item);
}

GPtrArray *inventory_listings(Store *store, GError **error) {
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(item_free);
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows = sql_query(sql, "SELECT definition, user_id, content_hash FROM listings");
    while (sql_next(rows))
        add_item(items, rows, sql_text(rows, 2));
    return sql_finish(sql, error) ? g_steal_pointer(&items) : NULL;
}

GPtrArray *inventory_credentials(Store *store, const char *kind, GError **error) {
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(item_free);
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows =
        sql_query(sql, "SELECT definition, user_id, sealed FROM credentials WHERE kind = ?1", SQL_TEXT(kind));
    while (sql_next(rows)) {
        size_t size = 0;
        const void *sealed = sql_blob(rows, 2, &size);
        char mark[HASH_SIZE];
        hash_bytes(sealed, size, mark);
        add_item(items, rows, mark);
    }
    return sql_finish(sql, error) ? g_steal_pointer(&items) : NULL;
}
