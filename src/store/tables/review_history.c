#include "store/tables/review_history.h"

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
