#include "store/tables/credentials.h"

#include "base/hash.h"
#include "base/text.h"
#include "store/engine/sql.h"
#include "store/private.h"
#include "store/tables/audit_log.h"
#include "store/watch.h"

static char *sealing_context(const BackendKey *key, const char *kind) {
    return g_strdup_printf("credential\n%s\n%s\n%s", key->definition, kind, key->user ? key->user : "");
}

bool credential_get(Store *store, const BackendKey *key, const char *kind, char **text, GError **error) {
    g_autofree char *context = sealing_context(key, kind);
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows =
        sql_query(sql, "SELECT sealed FROM credentials WHERE definition = ?1 AND user_id = ?2 AND kind = ?3",
                  SQL_TEXT(key->definition), sql_or_empty(key->user), SQL_TEXT(kind));
    *text = sql_next(rows) ? store_unseal_column(store, context, rows, 0) : NULL;
    return sql_finish(sql, error);
}

#define PUT                                                                               \
    "INSERT INTO credentials (definition, user_id, kind, sealed) VALUES (?1, ?2, ?3, ?4)" \
    " ON CONFLICT (definition, user_id, kind) DO UPDATE SET sealed = ?4"

/* Begins the transaction, which the caller finishes. */
static Sql *write_with(const char *statement, Store *store, const BackendKey *key, const char *kind,
                       const char *text) {
    g_autofree char *context = sealing_context(key, kind);
    Sql *sql = store_write_patiently_for(store, key);
    g_autoptr(GBytes) sealed = store_seal(store, context, text);
    if (!sql_exec(sql, statement, SQL_TEXT(key->definition), sql_or_empty(key->user), SQL_TEXT(kind),
                  sql_bytes(sealed)))
        sql_fail(sql, STORE_ERROR_NOT_FOUND, "the credential has been removed");
    sql_notify(sql, STORE_TOPIC_CREDENTIALS);
    return sql;
}

bool credential_put(Store *store, const BackendKey *key, const char *kind, const char *text, GError **error) {
    g_autoptr(Sql) sql = write_with(PUT, store, key, kind, text);
    return sql_finish(sql, error);
}

bool credential_replace(Store *store, const BackendKey *key, const char *kind, const char *text,
                        GError **error) {
    g_autoptr(Sql) sql =
        write_with("UPDATE credentials SET sealed = ?4 WHERE definition = ?1 AND user_id = ?2 AND kind = ?3",
                   store, key, kind, text);
    return sql_finish(sql, error);
}

bool credential_remove(Store *store, const BackendKey *key, const char *kind, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    if (sql_exec(
            sql,
            "DELETE FROM credentials WHERE definition = ?1 AND user_id = ?2 AND kind = COALESCE(?3, kind)",
            SQL_TEXT(key->definition), sql_or_empty(key->user), SQL_TEXT(kind)))
        sql_notify(sql, STORE_TOPIC_CREDENTIALS);
    return sql_finish(sql, error);
}

bool sign_ins_visit(Store *store, const char *prefix, SignInFunc visit, void *data, GError **error) {
    g_autofree char *pattern = g_strconcat(prefix, "%", NULL);
    g_autoptr(Sql) sql = store_read(store);
    /* A sealed value opens with its random nonce. */
    g_autoptr(SqlRows) rows = sql_query(
        sql, "SELECT definition, user_id, substr(sealed, 1, 24), kind FROM credentials WHERE kind LIKE ?1",
        SQL_TEXT(pattern));
    while (sql_next(rows)) {
        size_t size = 0;
        const void *nonce = sql_blob(rows, 2, &size);
        g_autofree char *stamp = base64url(nonce, size);
        const char *user = sql_text(rows, 1);
        visit(&(BackendKey){sql_text(rows, 0), *user ? user : NULL, 0}, sql_text(rows, 3), stamp, data);
    }
    return sql_finish(sql, error);
}

/* Its actor is the user whose sign-in it is. Who was at the browser, only the backend's provider knows. */
static void record(Sql *sql, const char *action, const BackendKey *key, const char *server_id) {
    AuditActor actor = {.kind = key->user ? "user" : "anonymous", .name = key->user};
    audit_log_add(sql, &(AuditRecord){actor, action, .target = server_id});
}

bool sign_in_put(Store *store, const BackendKey *key, const char *server_id, const char *kind,
                 const char *text, GError **error) {
    g_autoptr(Sql) sql = write_with(PUT, store, key, kind, text);
    record(sql, "backend.sign_in", key, server_id);
    return sql_finish(sql, error);
}

bool sign_in_remove(Store *store, const BackendKey *key, const char *server_id, const char *const *kinds,
                    GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    record(sql, "backend.sign_out", key, server_id);
    for (; *kinds; kinds++)
        sql_exec(sql, "DELETE FROM credentials WHERE definition = ?1 AND user_id = ?2 AND kind = ?3",
                 SQL_TEXT(key->definition), sql_or_empty(key->user), SQL_TEXT(*kinds));
    for (const char *const *table = NAMES("listings", "listing_vectors"); *table; table++) {
        g_autofree char *text =
            g_strdup_printf("DELETE FROM %s WHERE definition = ?1 AND user_id = ?2", *table);
        sql_exec(sql, text, SQL_TEXT(key->definition), sql_or_empty(key->user));
    }
    sql_notify(sql, STORE_TOPIC_CREDENTIALS);
    sql_notify(sql, STORE_TOPIC_LISTINGS);
    return sql_finish(sql, error);
}
