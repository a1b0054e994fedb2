#include "store/tables/reviews.h"

enum { KEPT_CHANGES = 500, KEPT_UNLISTED = 20000 };

#define OF_BACKEND " WHERE definition = ?1 AND user_id = ?2"
#define BACKEND(key) SQL_TEXT((key)->definition), sql_or_empty((key)->user)
#define UNLESS_CHANGED(column, cleared)                                                                     \
    ", " column " = CASE WHEN tool_reviews.hash = excluded.hash THEN tool_reviews." column " ELSE " cleared \
    " END"

static void stored_review_free(StoredReview *self) {
    g_free(self->name);
    g_free(self->server_id);
    g_free(self->reason);
    g_free(self->findings);
    g_free(self->remarks);
    g_free(self->opinion_note);
    g_free(self);
}

static StoredReview *read_review(SqlRows *rows) {
    StoredReview *review = g_new(StoredReview, 1);
    *review = (StoredReview){
        .name = g_strdup(sql_text(rows, 0)),
        .server_id = g_strdup(sql_text(rows, 1)),
        .listed = !sql_int(rows, 4),
        .traits = (int)sql_int(rows, 5),
        .status = (int)sql_int(rows, 6),
        .reason = g_strdup(sql_text(rows, 7)),
        .findings = g_strdup(sql_text(rows, 8)),
        .approved = sql_int(rows, 9),
        .baseline = {.traits = (int)sql_int(rows, 11), .served = sql_int(rows, 12)},
        .analysed = sql_int(rows, 13),
        .twins = (guint)sql_int(rows, 14),
        .cluster = (guint)sql_int(rows, 15),
        .remarks = g_strdup(sql_text(rows, 16)),
        .opinion = (Opinion)sql_int(rows, 17),
        .opinion_note = g_strdup(sql_text(rows, 18)),
    };
    g_strlcpy(review->hash, sql_text(rows, 2), HASH_SIZE);
    g_strlcpy(review->rules, sql_text(rows, 3), HASH_SIZE);
    g_strlcpy(review->baseline.hash, sql_text(rows, 10), HASH_SIZE);
    return review;
}

GHashTable *reviews_get(Sql *sql, const BackendKey *key) {
    GHashTable *reviews =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)stored_review_free);
    g_autoptr(SqlRows) rows = sql_query(
        sql,
        "SELECT name, server_id, hash, rules, unlisted_at, traits, admission, reason, findings, approved,"
        " baseline_hash, baseline_traits, baseline_served, surveyed, twins, cluster_id, remarks, opinion,"
        " opinion_note FROM tool_reviews" OF_BACKEND,
        BACKEND(key));
    while (sql_next(rows)) {
        StoredReview *review = read_review(rows);
        g_hash_table_replace(reviews, review->name, review);
    }
    return reviews;
}

void reviews_put(Sql *sql, const BackendKey *key, const GPtrArray *reviews) {
    enum { COLUMNS = 15 };
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(SqlValue));
    for (guint i = 0; i < reviews->len; i++) {
        const StoredReview *r = reviews->pdata[i];
        SqlValue row[COLUMNS] = {BACKEND(key),
                                 SQL_TEXT(r->name),
                                 SQL_TEXT(r->server_id),
                                 SQL_TEXT(r->hash),
                                 SQL_TEXT(r->rules),
                                 SQL_INT(r->traits),
                                 SQL_INT(r->status),
                                 SQL_TEXT(r->reason),
                                 SQL_TEXT(r->findings),
                                 SQL_INT(r->approved),
                                 SQL_TEXT(r->baseline.hash),
                                 SQL_INT(r->baseline.traits),
                                 SQL_INT(r->baseline.served),
                                 SQL_BLOB(r->body, r->body_size)};
        g_array_append_vals(values, row, COLUMNS);
    }
    // clang-format off
    sql_insert_rows(
        sql,
        "INSERT INTO tool_reviews (definition, user_id, name, server_id, hash, rules, traits, admission, reason,"
        " findings, approved, baseline_hash, baseline_traits, baseline_served, body)",
        "ON CONFLICT (definition, user_id, name) DO UPDATE SET server_id = excluded.server_id,"
        " hash = excluded.hash, rules = excluded.rules, unlisted_at = 0, traits = excluded.traits,"
        " admission = excluded.admission, reason = excluded.reason, findings = excluded.findings,"
        " approved = excluded.approved, baseline_hash = excluded.baseline_hash,"
        " baseline_traits = excluded.baseline_traits, baseline_served = excluded.baseline_served,"
        " body = excluded.body, baseline_body = CASE WHEN excluded.baseline_hash = excluded.hash THEN NULL"
        " ELSE COALESCE(tool_reviews.baseline_body, tool_reviews.body) END"
        UNLESS_CHANGED("surveyed", "0") UNLESS_CHANGED("twins", "0") UNLESS_CHANGED("cluster_id", "0")
        UNLESS_CHANGED("remarks", "NULL") UNLESS_CHANGED("opinion", "0") UNLESS_CHANGED("opinion_note", "NULL"),
        (const SqlValue *)(void *)values->data, reviews->len, COLUMNS);
    // clang-format on
}

void review_unlist(Sql *sql, const BackendKey *key, const char *name) {
    sql_exec(sql, "UPDATE tool_reviews SET unlisted_at = ?4" OF_BACKEND " AND name = ?3", BACKEND(key),
             SQL_TEXT(name), SQL_INT(g_get_real_time()));
}

char *review_body(Sql *sql, const BackendKey *key, const char *name, bool baseline) {
    g_autoptr(SqlRows) rows = sql_query(
        sql, "SELECT body, COALESCE(baseline_body, body) FROM tool_reviews" OF_BACKEND " AND name = ?3",
        BACKEND(key), SQL_TEXT(name));
    size_t size = 0;
    const char *body = sql_next(rows) ? sql_blob(rows, baseline, &size) : NULL;
    return g_strndup(body, size);
}

bool review_approve(Sql *sql, const BackendKey *key, const char *name, const char *hash) {
    sql_notify(sql, STORE_TOPIC_REVIEWS);
    return sql_exec(
        sql,
        "UPDATE tool_reviews SET approved = 1, admission = 0, reason = NULL, baseline_hash = hash,"
        " baseline_traits = traits, baseline_served = 1, baseline_body = NULL" OF_BACKEND
        " AND name = ?3 AND hash = ?4",
        BACKEND(key), SQL_TEXT(name), SQL_TEXT(hash));
}

static void backend_free(void *data) {
    ReviewedBackend *self = data;
    g_free(self->definition);
    g_free(self->user);
    g_free(self->server_id);
    g_free(self);
}

GPtrArray *reviews_backends(Sql *sql) {
    GPtrArray *backends = g_ptr_array_new_with_free_func(backend_free);
    g_autoptr(SqlRows) rows = sql_query(sql, "SELECT definition, NULLIF(user_id, ''), MIN(server_id)"
                                             " FROM tool_reviews GROUP BY definition, user_id ORDER BY 3, 1");
    while (sql_next(rows)) {
        ReviewedBackend backend = {g_strdup(sql_text(rows, 0)), g_strdup(sql_text(rows, 1)),
                                   g_strdup(sql_text(rows, 2))};
        g_ptr_array_add(backends, g_memdup2(&backend, sizeof backend));
    }
    return backends;
}

void change_add(Sql *sql, const BackendKey *key, const StoredChange *change) {
    sql_exec(sql,
             "INSERT INTO tool_changes (definition, user_id, name, kind, diff, changed_at)"
             " VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
             BACKEND(key), SQL_TEXT(change->name), SQL_TEXT(change->kind), SQL_TEXT(change->diff),
             SQL_INT(change->at));
}

static void change_free(void *data) {
    StoredChange *self = data;
    g_free(self->name);
    g_free(self->kind);
    g_free(self->diff);
    g_free(self);
}

GPtrArray *changes_get(Sql *sql, const BackendKey *key, int limit) {
    GPtrArray *changes = g_ptr_array_new_with_free_func(change_free);
    g_autoptr(SqlRows) rows = sql_query(sql,
                                        "SELECT name, kind, diff, changed_at FROM tool_changes" OF_BACKEND
                                        " ORDER BY number DESC LIMIT ?3",
                                        BACKEND(key), SQL_INT(limit));
    while (sql_next(rows)) {
        StoredChange change = {g_strdup(sql_text(rows, 0)), g_strdup(sql_text(rows, 1)),
                               g_strdup(sql_text(rows, 2)), sql_int(rows, 3)};
        g_ptr_array_add(changes, g_memdup2(&change, sizeof change));
    }
    return changes;
}

void reviews_trim(Sql *sql, const BackendKey *key) {
    sql_exec(sql,
             "DELETE FROM tool_changes" OF_BACKEND
             " AND number <= (SELECT number FROM tool_changes" OF_BACKEND
             " ORDER BY number DESC LIMIT 1 OFFSET ?3)",
             BACKEND(key), SQL_INT(KEPT_CHANGES));
    sql_exec(sql,
             "DELETE FROM tool_reviews" OF_BACKEND " AND unlisted_at BETWEEN 1 AND"
             " (SELECT unlisted_at FROM tool_reviews" OF_BACKEND
             " ORDER BY unlisted_at DESC LIMIT 1 OFFSET ?3)",
             BACKEND(key), SQL_INT(KEPT_UNLISTED));
}

#define MEMBER(history_key, key) SQL_TEXT(history_key), sql_or_empty((key)->user), SQL_TEXT((key)->definition)
#define REVIEW_COLUMNS                                                                                   \
    "user_id, name, server_id, hash, rules, unlisted_at, traits, admission, reason, findings, approved," \
    " baseline_hash, baseline_traits, baseline_served, cluster_id, opinion, opinion_note, body, "        \
    "baseline_body"

bool history_has_joined(Sql *sql, const char *history_key, const BackendKey *key) {
    return sql_query_int(sql,
                         "SELECT 1 FROM lineages WHERE lineage = ?1 AND user_id = ?2 AND definition = ?3",
                         MEMBER(history_key, key));
}

char *history_source(Sql *sql, const char *history_key, const BackendKey *key) {
    g_autoptr(SqlRows) rows =
        sql_query(sql,
                  "SELECT definition FROM lineages WHERE lineage = ?1 AND user_id = ?2 AND NOT EXISTS"
                  " (SELECT 1 FROM tool_reviews WHERE user_id = ?2 AND definition = ?3)"
                  " ORDER BY joined_at DESC LIMIT 1",
                  MEMBER(history_key, key));
    return g_strdup(sql_next(rows) ? sql_text(rows, 0) : key->definition);
}

void history_join(Sql *sql, const char *history_key, const BackendKey *key) {
    g_autofree char *earlier = history_source(sql, history_key, key);
    if (!g_str_equal(earlier, key->definition))
        sql_exec(sql,
                 "INSERT INTO tool_reviews (definition, " REVIEW_COLUMNS
                 ") SELECT CAST(?3 AS TEXT), " REVIEW_COLUMNS
                 " FROM tool_reviews WHERE definition = ?1 AND user_id = ?2",
                 SQL_TEXT(earlier), sql_or_empty(key->user), SQL_TEXT(key->definition));
    sql_exec(sql,
             "INSERT INTO lineages (lineage, user_id, definition, joined_at) VALUES (?1, ?2, ?3, ?4)"
             " ON CONFLICT DO NOTHING",
             MEMBER(history_key, key), SQL_INT(g_get_real_time()));
}
