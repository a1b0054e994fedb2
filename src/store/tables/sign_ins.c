#include "store/tables/sign_ins.h"

#include "base/hash.h"
#include "base/text.h"
#include "store/engine/sql.h"
#include "store/watch.h"

bool sign_ins_visit(Store *store, const char *kind, SignInFunc visit, void *data, GError **error) {
    g_autoptr(Sql) sql = store_read(store);
    /* A sealed value opens with its random nonce. */
    g_autoptr(SqlRows) rows =
        sql_query(sql, "SELECT definition, user_id, substr(sealed, 1, 24) FROM credentials WHERE kind = ?1",
                  SQL_TEXT(kind));
    while (sql_next(rows)) {
        size_t size = 0;
        const void *nonce = sql_blob(rows, 2, &size);
        g_autofree char *stamp = base64url(nonce, size);
        const char *user = sql_text(rows, 1);
        visit(&(BackendKey){sql_text(rows, 0), *user ? user : NULL, 0}, stamp, data);
    }
    return sql_finish(sql, error);
}

bool sign_in_remove(Store *store, const BackendKey *key, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    for (const char *const *table = NAMES("credentials", "listings", "listing_vectors"); *table; table++) {
        g_autofree char *text =
            g_strdup_printf("DELETE FROM %s WHERE definition = ?1 AND user_id = ?2", *table);
        sql_exec(sql, text, SQL_TEXT(key->definition), sql_or_empty(key->user));
    }
    sql_notify(sql, STORE_TOPIC_CREDENTIALS);
    sql_notify(sql, STORE_TOPIC_LISTINGS);
    return sql_finish(sql, error);
}
