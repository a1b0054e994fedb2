/* analysis.h: one pass over a whole catalog, in time linear in its tools.
 *
 * Ownership: an Analysis borrows its Servers.
 * Threads:   it belongs to one. */
#pragma once
#include "base/cancel.h"
#include "review/review.h"
#include "store/tables/catalog_analysis.h"

typedef struct {
    const Server *server;
    const Tool *tool;
    StoredReview *review; /* NULL if the store has none of this version */
    Similarity similarity;
    bool outlier;     /* by its words, among its server's tools */
    GString *remarks; /* findings, as in checks.h */
} AnalysedTool;

/* A listing's members lie together, in its order. A listing served under two names is here once. */
typedef struct {
    AnalysedTool *members;
    size_t count;
    GPtrArray *reviews; /* of each listing's table, which the members point into */
    Cancel *cancel;     /* once it is requested, results are partial */
} Analysis;

void analysis_free(Analysis *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

/* Brings the store up to date with `catalog` and gives the result. If it already is, that is only reading. */
Analysis *analysis_run(Store *store, const Catalog *catalog, Cancel *cancel, GError **error);
/* Hashes all that an analysis's result depends on. */
void analysis_signature(const Catalog *catalog, char signature[HASH_SIZE]);
BackendKey analysed_tool_key(const AnalysedTool *self);

/* What an analysis found, by listing content, so that it outlives the Servers and serves rebuilt listings. */
GHashTable *analysis_results(const Analysis *self);

/* similarity.c: twins, duplicates and outliers, by TF-IDF. */
void similarity_compare(Analysis *analysis);

/* clusters.c: by the encoder's vectors, so a tool that has none is left for later. A tool keeps its cluster.
 * New ones are numbered from NEW_CLUSTER, and their labels are returned in that order. */
#define NEW_CLUSTER 0x80000000U
GPtrArray *clusters_assign(Analysis *analysis);
/* Adds a finding for each outlier: off topic if its meaning strays as its words do. */
void clusters_find_strays(Analysis *analysis);

/* llm_review.c: has the LLM judge and file some of the tools that it has not seen, behind the circuit
 * breaker. Gives the seconds until it should be called again, or a negative number if nothing is left. */
double llm_review_run(Store *store, Analysis *analysis, const LlmSettings *settings);
