/* review.h: what ingest decides about tools that strangers describe. The work is in review/.
 *
 * 1. review_listing, before a Listing is shared: traits and status, from words and the store's history.
 * 2. An AnalysisThread, in the background: twins, clusters and quality, across the whole catalog.
 * 3. review_report: what both found, for the owner.
 *
 * Threads: any. */
#pragma once
#include "catalog/catalog.h"
#include "store/tables/reviews.h"

/* Sets each tool's traits, status and reason, and records what changed. A listing that the store knows
 * costs one read. `previous` (may be NULL) is what this process served until now. For `history_key`, see
 * store/tables/reviews.h.
 *
 * False if the store failed, with its error. The listing is then still safe to serve, since no tool gains
 * trust that history could deny it; build and review it again once the store is back. */
bool review_listing(Store *store, const BackendKey *key, const char *history_key, Listing *listing,
                    const Listing *previous, GError **error);
/* Whether review_listing would say the same again; false too if the store cannot tell. Ask it on
 * STORE_TOPIC_REVIEWS, which `mcp approve` sends. */
bool review_is_current(Store *store, const BackendKey *key, const char *history_key, const Listing *listing);

/* The same verdicts and twins for a catalog that has no history, such as a suite's. `servers` is of Server.
 */
void review_listing_alone(Listing *listing);
GHashTable *review_similarity_alone(const GPtrArray *servers);

typedef struct AnalysisThread AnalysisThread;

/* Starts a thread, which calls `changed`, with no lock held, when analysis_thread_similarity has more to say.
 */
AnalysisThread *analysis_thread_new(Store *store, void (*changed)(void *data), void *data, GError **error);
void analysis_thread_free(AnalysisThread *self); /* cancels the pass, and waits for a `changed` under way */
/* Neither of these waits for a pass, so both may be called under the caller's locks. */
void analysis_thread_offer(AnalysisThread *self, const Catalog *catalog); /* each new snapshot */
GHashTable *analysis_thread_similarity(AnalysisThread *self, const GPtrArray *servers); /* for catalog_new */

/* An AnalysisThread's pass, here and now and without the LLM: for `doctor`, before it reads the report. */
bool review_analyse(Store *store, const Catalog *catalog, GError **error);

/* What a pass would find, with nothing written and no lock awaited: for a command that searches once. */
GHashTable *review_analyse_readonly(Store *store, const Catalog *catalog);
/* Tool pointer to Similarity, for catalog_new. `results` is a pass's or a read-only one's, or NULL. */
GHashTable *analysis_similarity(GHashTable *results, const GPtrArray *servers);

/* The owner's report as a JSON object, whose form docs/catalog-quality.md gives. Of `catalog` it reads only
 * the config and the servers' specs, so one from before ingest_start will do; with NULL it covers the whole
 * store. `server_id` (may be NULL) narrows it to one backend. Its strings are strangers' text. */
char *review_report(Store *store, const Catalog *catalog, const char *server_id, GError **error);
/* The same for one backend, apart from other owners' of the same id. */
char *review_report_on(Store *store, const Config *config, const ServerSpec *spec, GError **error);
