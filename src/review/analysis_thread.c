/* The thread that surveys each new catalog. `lock` is taken last, and nothing is called while it is held. */
#include "base/json/writer.h"
#include "base/log.h"
#include "base/platform.h"
#include "review/analysis.h"

#define SETTLE_SECONDS 0.2 /* backends come in bursts */
#define PAUSE_FACTOR 4     /* a catalog that never rests costs a fifth of a core */
#define STORE_RETRY_SECONDS 15

struct AnalysisThread {
    Store *store;
    void (*changed)(void *data);
    void *data;
    pthread_t thread;
    Cancel cancel;

    /* The thread's own. */
    char analysed[HASH_SIZE]; /* hash_inputs() at the last pass */
    Deadline due;             /* of a pass though nothing has changed */

    pthread_mutex_t lock;
    pthread_cond_t wake;
    Catalog *catalog; /* the latest */
    bool offered;     /* since the thread last looked */
    GHashTable *results;
};

/* An approval or a new config may give the LLM work, though the analysis would be the same. */
static void hash_inputs(const Catalog *catalog, char hash[HASH_SIZE]) {
    analysis_signature(catalog, hash);
    g_autoptr(GString) all = g_string_new(hash);
    const LlmSettings *llm = &catalog->config->llm;
    write_string(all, "url", llm->base_url);
    write_string(all, "model", llm->model);
    write_string(all, "key", llm->api_key);
    for (guint i = 0; llm->configured && i < catalog->servers->len; i++) {
        const Server *server = catalog->servers->pdata[i];
        for (size_t j = 0; server->listing && j < server->listing->count; j++)
            g_string_append_c(all,
                              server->policies[j].hidden || server->listing->tools[j].status ? '-' : '+');
    }
    hash_bytes(all->str, all->len, hash);
}

/* The old results are freed, and `changed` is called, only once the lock is released. */
static void share(AnalysisThread *self, const Analysis *analysis) {
    g_autoptr(GHashTable) results = analysis_results(analysis);
    {
        LOCK(&self->lock);
        GHashTable *old = self->results;
        self->results = results;
        results = old;
    }
    self->changed(self->data);
}

/* A tool reviewed during an outage has no row to keep its analysis in, so a later pass must try again. */
static bool is_all_stored(const Analysis *analysis) {
    for (size_t i = 0; i < analysis->count; i++)
        if (!analysis->members[i].review)
            return false;
    return true;
}

/* Gives the seconds of computing that it took. */
static double review(AnalysisThread *self, const Catalog *catalog) {
    gint64 began = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;
    g_autoptr(Analysis) analysis = analysis_run(self->store, catalog, &self->cancel, &error);
    double seconds = (double)(g_get_monotonic_time() - began) / G_USEC_PER_SEC;
    if (!analysis) {
        log_debug("surveying the catalog: %s", error->message);
        self->due = deadline_in(STORE_RETRY_SECONDS);
        return 0;
    }
    share(self, analysis);
    double again = llm_review_run(self->store, analysis, &catalog->config->llm);
    if (catalog->config->llm.configured)
        share(self, analysis);
    self->due = again >= 0 ? deadline_in(again) : NO_DEADLINE;
    if (!is_all_stored(analysis))
        self->due = MIN(self->due, deadline_in(catalog->config->settings.poll_seconds));
    return seconds;
}

static bool await_work(AnalysisThread *self) {
    LOCK(&self->lock);
    while (!self->offered && !cancel_requested(&self->cancel) && !deadline_passed(self->due))
        cond_wait_until(&self->wake, &self->lock, self->due);
    return !cancel_requested(&self->cancel);
}

static Catalog *take_catalog(AnalysisThread *self) {
    LOCK(&self->lock);
    self->offered = false;
    return catalog_ref(self->catalog);
}

static double review_if_due(AnalysisThread *self) {
    g_autoptr(Catalog) catalog = take_catalog(self);
    char inputs[HASH_SIZE];
    hash_inputs(catalog, inputs);
    if (g_str_equal(inputs, self->analysed) && !deadline_passed(self->due))
        return 0;
    g_strlcpy(self->analysed, inputs, HASH_SIZE);
    double seconds = review(self, catalog);
    platform_trim_memory();
    return seconds;
}

static void *run(void *data) {
    AnalysisThread *self = data;
    while (await_work(self) && cancel_sleep(&self->cancel, deadline_in(SETTLE_SECONDS)))
        cancel_sleep(&self->cancel, deadline_in(PAUSE_FACTOR * review_if_due(self)));
    return NULL;
}

AnalysisThread *analysis_thread_new(Store *store, void (*changed)(void *data), void *data, GError **error) {
    g_autofree AnalysisThread *self = g_new(AnalysisThread, 1);
    *self = (AnalysisThread){.store = store,
                             .changed = changed,
                             .data = data,
                             .cancel = CANCEL_INIT,
                             .due = NO_DEADLINE,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .wake = PTHREAD_COND_INITIALIZER};
    return thread_start(&self->thread, run, self, error) ? g_steal_pointer(&self) : NULL;
}

void analysis_thread_free(AnalysisThread *self) {
    cancel_request(&self->cancel);
    {
        LOCK(&self->lock);
        pthread_cond_signal(&self->wake);
    }
    pthread_join(self->thread, NULL);
    g_clear_pointer(&self->catalog, catalog_unref);
    g_clear_pointer(&self->results, g_hash_table_unref);
    g_free(self);
}

void analysis_thread_offer(AnalysisThread *self, const Catalog *catalog) {
    g_autoptr(Catalog) old = NULL;
    LOCK(&self->lock);
    old = self->catalog;
    self->catalog = catalog_ref(catalog);
    self->offered = true;
    pthread_cond_signal(&self->wake);
}

GHashTable *analysis_thread_similarity(AnalysisThread *self, const GPtrArray *servers) {
    LOCK(&self->lock);
    return analysis_similarity(self->results, servers);
}
