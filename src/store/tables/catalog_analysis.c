#include "store/tables/catalog_analysis.h"

#define OF_VERSION " WHERE definition = ?1 AND user_id = ?2 AND name = ?3 AND hash = ?4"
#define VERSION(key, review) \
    SQL_TEXT((key)->definition), sql_or_empty((key)->user), SQL_TEXT((review)->name), SQL_TEXT((review)->hash)

static void cluster_free(void *data) {
    g_free(((StoredCluster *)data)->label);
    g_free(data);
}

GPtrArray *clusters_get(Sql *sql) {
    GPtrArray *clusters = g_ptr_array_new_with_free_func(cluster_free);
    g_autoptr(SqlRows) rows = sql_query(sql, "SELECT id, label, by_llm FROM clusters ORDER BY id");
    while (sql_next(rows)) {
        StoredCluster cluster = {(guint)sql_int(rows, 0), g_strdup(sql_text(rows, 1)), sql_int(rows, 2)};
        g_ptr_array_add(clusters, g_memdup2(&cluster, sizeof cluster));
    }
    return clusters;
}

guint cluster_add(Sql *sql, const char *label, bool by_llm) {
    return (guint)sql_query_int(sql, "INSERT INTO clusters (label, by_llm) VALUES (?1, ?2) RETURNING id",
                                SQL_TEXT(label), SQL_INT(by_llm));
}

void clusters_drop_empty(Sql *sql) {
    sql_exec(sql, "DELETE FROM clusters WHERE id NOT IN (SELECT DISTINCT cluster_id FROM tool_reviews)");
}

/* The LLM's choice of cluster stands, should it have come while the analysis ran. */
void analysis_put(Sql *sql, const BackendKey *key, const StoredReview *review) {
    sql_exec(sql,
             "UPDATE tool_reviews SET surveyed = 1, twins = ?5, remarks = ?6,"
             " cluster_id = CASE WHEN cluster_id = 0 THEN ?7 ELSE cluster_id END" OF_VERSION,
             VERSION(key, review), SQL_INT(review->twins), SQL_TEXT(review->remarks),
             SQL_INT(review->cluster));
}

void opinion_put(Sql *sql, const BackendKey *key, const StoredReview *review) {
    if (review->opinion == OPINION_BROKEN)
        sql_notify(sql, STORE_TOPIC_REVIEWS);
    sql_exec(sql, "UPDATE tool_reviews SET opinion = ?5, opinion_note = ?6, cluster_id = ?7" OF_VERSION,
             VERSION(key, review), SQL_INT(review->opinion), SQL_TEXT(review->opinion_note),
             SQL_INT(review->cluster));
}

AnalysisState analysis_state_get(Sql *sql) {
    g_autoptr(SqlRows) rows = sql_query(
        sql, "SELECT signature, llm_settings, llm_error, llm_failures, llm_retry_at FROM survey_state");
    if (!sql_next(rows))
        return (AnalysisState){0};
    return (AnalysisState){g_strdup(sql_text(rows, 0)), g_strdup(sql_text(rows, 1)),
                           g_strdup(sql_text(rows, 2)), (int)sql_int(rows, 3), sql_int(rows, 4)};
}

void analysis_state_clear(AnalysisState *self) {
    g_free(self->signature);
    g_free(self->llm_settings);
    g_free(self->llm_error);
}

void analysis_signature_put(Sql *sql, const char *signature) {
    sql_exec(sql,
             "INSERT INTO survey_state (id, signature) VALUES (1, ?1) ON CONFLICT (id) DO UPDATE SET "
             "signature = ?1",
             SQL_TEXT(signature));
}

void analysis_outage_put(Sql *sql, const AnalysisState *state) {
    sql_exec(sql,
             "INSERT INTO survey_state (id, llm_settings, llm_error, llm_failures, llm_retry_at)"
             " VALUES (1, ?1, ?2, ?3, ?4) ON CONFLICT (id)"
             " DO UPDATE SET llm_settings = ?1, llm_error = ?2, llm_failures = ?3, llm_retry_at = ?4",
             SQL_TEXT(state->llm_settings), SQL_TEXT(state->llm_error), SQL_INT(state->llm_failures),
             SQL_INT(state->llm_retry_at));
}
