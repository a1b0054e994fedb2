/* catalog_analysis.h: what the catalog-wide pass keeps: the taxonomy, its own state, and its part of each
 * review.
 *
 * These work inside the caller's Sql. Results are the caller's. */
#pragma once
#include "store/tables/reviews.h"

typedef struct {
    guint id;
    char *label;
    bool by_llm;
} StoredCluster;

GPtrArray *clusters_get(Sql *sql); /* of StoredCluster, oldest first */
guint cluster_add(Sql *sql, const char *label, bool by_llm);
void clusters_drop_empty(Sql *sql);

/* Each writes its own part of a review, unless the tool has changed or gone meanwhile. */
void analysis_put(Sql *sql, const BackendKey *key, const StoredReview *review);
void opinion_put(Sql *sql, const BackendKey *key, const StoredReview *review);

typedef struct {
    char *signature;    /* of the catalog last analysed, or NULL */
    char *llm_settings; /* a hash of those that the outage is of */
    char *llm_error;    /* NULL unless there is an outage */
    int llm_failures;   /* in a row */
    gint64 llm_retry_at;
} AnalysisState;

AnalysisState analysis_state_get(Sql *sql);
void analysis_state_clear(AnalysisState *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AnalysisState, analysis_state_clear)
void analysis_signature_put(Sql *sql, const char *signature);
void analysis_outage_put(Sql *sql, const AnalysisState *state); /* the llm_ fields */
