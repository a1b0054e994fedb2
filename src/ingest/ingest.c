#include "ingest/pipeline.h"

#include "base/log.h"

/* Listers mostly wait, on a backend or for a turn to start one. */
#define MAX_LISTERS 256
#define MAX_INDEXERS 4
#define MAX_ADMITTERS 64

static Caller *caller_copy(const Caller *caller) {
    Caller copy = {g_strdup(caller->user), g_strdup(caller->channel), g_strdup(caller->preset)};
    return g_memdup2(&copy, sizeof copy);
}

static void caller_free(Caller *caller) {
    g_free((char *)caller->user);
    g_free((char *)caller->channel);
    g_free((char *)caller->preset);
    g_free(caller);
}

Ingest *ingest_new(const IngestOptions *options, GError **error) {
    g_autoptr(Ingest) self = g_new(Ingest, 1);
    *self = (Ingest){.store = options->store,
                     .backends = options->backends,
                     .models = options->models,
                     .config_path = g_strdup(options->config_path),
                     .folder = g_get_current_dir(),
                     .live = options->live,
                     .only = options->only ? caller_copy(options->only) : NULL,
                     .listers = crew_new(MAX_LISTERS, lister_run, self),
                     .indexers = crew_new(CLAMP(g_get_num_processors(), 2, MAX_INDEXERS), indexer_run, self),
                     .follower = crew_new(1, follow_run, self),
                     .admitters = crew_new(MAX_ADMITTERS, admitter_run, self),
                     .starting = PTHREAD_MUTEX_INITIALIZER,
                     .reading = PTHREAD_MUTEX_INITIALIZER,
                     .arranging = PTHREAD_MUTEX_INITIALIZER,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .published = PTHREAD_COND_INITIALIZER,
                     .tick = PTHREAD_COND_INITIALIZER,
                     .config = config_ref(options->config),
                     .registered = g_ptr_array_new(),
                     .trials = g_ptr_array_new_with_free_func((GDestroyNotify)trial_unref),
                     .sources = g_ptr_array_new(),
                     .by_backend = g_hash_table_new(g_str_hash, g_str_equal),
                     .models_state = MODELS_LOADING};
    if (self->live && !(self->reviewer = reviewer_new(self->store, publish_soon, self, error)))
        return NULL;
    return roster_read(self, error) ? g_steal_pointer(&self) : NULL;
}

static GPtrArray *all_sources(Ingest *self) {
    GPtrArray *sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_unref);
    LOCK(&self->lock);
    for (SourceIter it = {.ingest = self}; source_next_locked(&it);)
        g_ptr_array_add(sources, source_ref(it.source));
    return sources;
}

static void load_stored(Ingest *self) {
    g_autoptr(GError) error = NULL;
    if (!follow_listings(self, &error))
        log_warn("reading the stored catalog: %s", error->message);
    g_autoptr(GPtrArray) sources = all_sources(self);
    for (guint i = 0; i < sources->len; i++) {
        Source *source = sources->pdata[i];
        if (!source->spec->disabled && indexer_warm(self, source)) {
            LOCK(&self->lock);
            source->tasks &= ~TASK_LOAD;
        }
    }
}

void ingest_start(Ingest *self) {
    if (atomic_load(&self->running))
        return;
    LOCK(&self->starting);
    if (self->started)
        return;
    load_stored(self);
    {
        LOCK(&self->lock);
        self->started = true;
        for (SourceIter it = {.ingest = self}; source_next_locked(&it);)
            source_request_locked(self, it.source, 0, false);
        publish_now_locked(self);
    }
    g_autoptr(GError) error = NULL;
    if (!thread_start(&self->clock, clock_run, self, &error))
        g_error("indexing: %s", error->message); /* as fatal as running out of memory */
    backends_listen(self->backends, lister_hear, self);
    atomic_store(&self->running, true);
    if (self->live) {
        self->watch = store_watch(self->store, follow_hear, self);
        LOCK(&self->lock);
        follow_request_locked(self, CHORE_REGISTRATIONS | CHORE_LISTINGS | CHORE_REVIEWS); /* since we read */
    }
}

static void stop_work(Ingest *self) {
    g_autoptr(GPtrArray) trials = g_ptr_array_new_with_free_func((GDestroyNotify)trial_unref);
    {
        LOCK(&self->lock);
        self->stopping = true;
        for (guint i = 0; i < self->trials->len; i++)
            g_ptr_array_add(trials, trial_ref(self->trials->pdata[i]));
        pthread_cond_signal(&self->tick);
    }
    if (self->started) {
        backends_listen(self->backends, NULL, NULL);
        pthread_join(self->clock, NULL);
    }
    g_autoptr(GPtrArray) sources = all_sources(self);
    for (guint i = 0; i < sources->len; i++)
        cancel_request(&((Source *)sources->pdata[i])->removed);
    for (guint i = 0; i < trials->len; i++)
        cancel_request(&((Trial *)trials->pdata[i])->cancel);
    g_clear_pointer(&self->watch, store_watch_stop);
}

void ingest_free(Ingest *self) {
    stop_work(self);
    crew_free(self->admitters);
    crew_free(self->follower);
    crew_free(self->listers);
    crew_free(self->indexers);
    g_clear_pointer(&self->reviewer, reviewer_free);
    g_clear_pointer(&self->glance, g_hash_table_unref);
    g_clear_pointer(&self->catalog, catalog_unref);
    g_hash_table_unref(self->by_backend);
    g_ptr_array_unref(self->sources);
    g_ptr_array_unref(self->trials);
    g_ptr_array_unref(self->registered);
    config_unref(self->config);
    g_clear_pointer(&self->only, caller_free);
    g_free(self->folder);
    g_free(self->config_path);
    g_free(self);
}

Catalog *ingest_catalog(Ingest *self) {
    LOCK(&self->lock);
    return catalog_ref(self->catalog);
}

static void wake_waiters(void *data) {
    Ingest *self = data;
    LOCK(&self->lock);
    pthread_cond_broadcast(&self->published);
}

bool ingest_wait(Ingest *self, const Catalog *seen, Deadline deadline, Cancel *cancel) {
    g_auto(CancelWatch) watch = {0};
    cancel_watch(cancel, &watch, wake_waiters, self);
    LOCK(&self->lock);
    while (self->catalog == seen)
        if (cancel_requested(cancel) || !cond_wait_until(&self->published, &self->lock, deadline))
            return false;
    return true;
}

void ingest_refresh(Ingest *self, const ServerSpec *spec, const char *user) {
    LOCK(&self->lock);
    Source *shared = roster_find_locked(self, spec);
    if (!shared || shared->spec->disabled)
        return;
    Source *source = source_for_user_locked(shared, user);
    source_request_locked(self, source, TASK_LIST, true);
    if (!source->listing) {
        g_clear_pointer(&source->error, g_free);
        source->awaited = true;
        publish_now_locked(self);
    }
}

void ingest_glance(Ingest *self) {
    g_autoptr(Catalog) catalog = ingest_catalog(self);
    GHashTable *glance = review_glance(self->store, catalog);
    LOCK(&self->lock);
    g_clear_pointer(&self->glance, g_hash_table_unref);
    self->glance = glance;
    publish_now_locked(self);
}

void ingest_serves_on(Ingest *self, int port) {
    atomic_store(&self->port, port);
    roster_arrange(self, NULL);
}

void ingest_load(Ingest *self, const ServerSpec *spec) {
    g_autoptr(Source) source = NULL;
    g_autoptr(Source) personal = NULL;
    {
        LOCK(&self->lock);
        Source *found = roster_find_locked(self, spec);
        if (!found)
            return;
        source = source_ref(found);
        if (self->only && self->only->user)
            personal = source_ref(source_for_user_locked(found, self->only->user));
    }
    if (!personal || !indexer_warm(self, personal))
        indexer_warm(self, source);
    LOCK(&self->lock);
    source->awaited = false;
    publish_now_locked(self);
}
