#include "store/tables/tokens.h"

#include "base/json/writer.h"
#include "store/private.h"
#include "store/tables/audit_log.h"
#include "store/watch.h"

#include <sodium.h>

enum { ID_BYTES = 6, SECRET_BYTES = 32 };

void stored_token_free(StoredToken *self) {
    g_free(self->id);
    g_free(self->name);
    g_free(self->hash);
    g_free(self);
}

bool stored_token_is_live(const StoredToken *self, gint64 now) {
    return !self->revoked_at && (!self->expires_at || now < self->expires_at);
}

/* A secret is 256 random bits, so a fast hash is as safe as a slow one. */
char *token_hash(const char *secret) {
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
}

char *token_removal_mark(const char *user) {
    g_autofree char *hash = token_hash(user);
    return g_strconcat(REMOVAL_MARK_PREFIX, hash, NULL);
}

static void record_change(Sql *sql, const char *action, const char *id) {
    g_autoptr(GString) details = g_string_new("{");
    {
        g_autoptr(SqlRows) row = sql_query(
            sql, "SELECT NULLIF(user_id, ''), NULLIF(service, ''), expires_at FROM tokens WHERE id = ?1",
            SQL_TEXT(id));
        if (!sql_next(row))
            return;
        write_string(details, "user", sql_text(row, 0));
        write_string(details, "service", sql_text(row, 1));
        if (sql_int(row, 2))
            write_int(details, "expires", sql_int(row, 2) / G_USEC_PER_SEC);
    }
    write_object_end(details);
    audit_log_add(sql, &(AuditRecord){.action = action, .target = id, .details = details->str});
}

char *token_create(Store *store, TokenHolder kind, const char *name, gint64 expires_at, char **id,
                   GError **error) {
    guint8 id_bytes[ID_BYTES];
    char new_id[2 * ID_BYTES + 1];
    randombytes_buf(id_bytes, sizeof id_bytes);
    sodium_bin2hex(new_id, sizeof new_id, id_bytes, sizeof id_bytes);
    g_autofree char *random = random_token(SECRET_BYTES);
    g_autofree char *secret = g_strconcat(TOKEN_PREFIX, new_id, "_", random, NULL);
    g_autofree char *hash = token_hash(secret);

    g_autoptr(Sql) sql = store_write(store);
    if (!*name || !g_utf8_validate(name, -1, NULL))
        sql_fail(sql, STORE_ERROR_INVALID, "a token needs the name of its user or service, in UTF-8");
    sql_exec(sql,
             "INSERT INTO tokens (id, user_id, service, hash, created_at, expires_at)"
             " VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
             SQL_TEXT(new_id), SQL_TEXT(kind == HOLDER_USER ? name : ""),
             SQL_TEXT(kind == HOLDER_USER ? "" : name), SQL_TEXT(hash), SQL_INT(g_get_real_time()),
             SQL_INT(expires_at));
    record_change(sql, "token.create", new_id);
    store_note_token_created(store, sql);
    losses_count_originals(sql);
    sql_notify(sql, STORE_TOPIC_TOKENS);
    if (!sql_finish(sql, error))
        return NULL;
    if (id)
        *id = g_strdup(new_id);
    return g_steal_pointer(&secret);
}

GPtrArray *tokens_read(Sql *sql) {
    GPtrArray *tokens = g_ptr_array_new_with_free_func((GDestroyNotify)stored_token_free);
    g_autoptr(SqlRows) rows = sql_query(
        sql, "SELECT id, service <> '', user_id || service, hash, created_at, expires_at, revoked_at"
             " FROM tokens LEFT JOIN revocations ON token_id = id ORDER BY created_at, id");
    while (sql_next(rows)) {
        StoredToken token = {
            .id = g_strdup(sql_text(rows, 0)),
            .kind = sql_int(rows, 1) ? HOLDER_SERVICE : HOLDER_USER,
            .name = g_strdup(sql_text(rows, 2)),
            .hash = g_strdup(sql_text(rows, 3)),
            .created_at = sql_int(rows, 4),
            .expires_at = sql_int(rows, 5),
            .revoked_at = sql_int(rows, 6),
        };
        g_ptr_array_add(tokens, g_memdup2(&token, sizeof token));
    }
    return tokens;
}

GPtrArray *tokens_list(Store *store, GError **error) {
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(GPtrArray) tokens = tokens_read(sql);
    return sql_finish(sql, error) ? g_steal_pointer(&tokens) : NULL;
}

bool token_revoke(Store *store, const char *id, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    /* The id is not quoted, since it may be a secret given by mistake. */
    if (!sql_query_int(sql, "SELECT 1 FROM tokens WHERE id = ?1", SQL_TEXT(id)))
        sql_fail(sql, STORE_ERROR_NOT_FOUND, "no token has that id");
    sql_exec(sql, "INSERT INTO revocations (token_id, revoked_at) VALUES (?1, ?2) ON CONFLICT DO NOTHING",
             SQL_TEXT(id), SQL_INT(g_get_real_time()));
    record_change(sql, "token.revoke", id);
    revocations_exchange(store, sql);
    sql_notify(sql, STORE_TOPIC_TOKENS);
    return sql_finish(sql, error);
}

bool tokens_ever_created(Store *store, bool *created, GError **error) {
    g_autoptr(Sql) sql = store_read(store);
    *created = store_has_had_tokens(store, sql) || !sql_ok(sql); /* fail closed */
    return sql_finish(sql, error);
}

bool revocation_get(Store *store, const char *name, gint64 *revoked_at, GError **error) {
    g_autoptr(Sql) sql = store_read(store);
    *revoked_at =
        sql_query_int(sql, "SELECT revoked_at FROM revocations WHERE token_id = ?1", SQL_TEXT(name));
    return sql_finish(sql, error);
}

bool revocation_renew(Store *store, const char *name, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    sql_exec(sql,
             "INSERT INTO revocations (token_id, revoked_at) VALUES (?1, ?2)"
             " ON CONFLICT (token_id) DO UPDATE SET revoked_at = ?2",
             SQL_TEXT(name), SQL_INT(g_get_real_time()));
    g_autofree char *action = g_strconcat(name, ".revoke", NULL);
    audit_log_add(sql, &(AuditRecord){.action = action});
    revocations_exchange(store, sql);
    return sql_finish(sql, error);
}
