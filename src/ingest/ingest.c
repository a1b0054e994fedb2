#include "ingest/ingest.h"

#include "base/log.h"
#include "config/folders.h"
#include "ingest/indexer.h"
#include "ingest/lister.h"
#include "ingest/publish.h"
#include "ingest/reconcile.h"
#include "ingest/scheduler.h"
#include "ingest/store_sync.h"

/* Listers mostly wait, on a backend or for a turn to start one. */
#define MAX_LISTERS 256
#define MAX_INDEXERS 4
#define MAX_REGISTRARS 64
/* A cached model loads within this on a slow machine too. Without it every listing would be built twice, and
 * the first search might go by words alone. */
#define MODEL_WAIT_SECONDS 3

static guint indexer_count(void) {
    return CLAMP(g_get_num_processors(), 2, MAX_INDEXERS);
}

static Caller *caller_copy(const Caller *caller) {
    Caller copy = {g_strdup(caller->user), g_strdup(caller->channel), g_strdup(caller->preset),
                   g_strdup(caller->groups), caller->manages};
    return g_memdup2(&copy, sizeof copy);
}

static void caller_free(Caller *caller) {
    g_free((char *)caller->user);
    g_free((char *)caller->channel);
    g_free((char *)caller->preset);
    g_free((char *)caller->groups);
    g_free(caller);
}

static void on_analysed(void *data) {
    Ingest *self = data;
    LOCK(&self->lock);
    request_publication_locked(self);
}

Ingest *ingest_new(const IngestOptions *options, GError **error) {
    g_autoptr(Ingest) self = g_new(Ingest, 1);
    *self = (Ingest){.store = options->store,
                     .audit = options->audit,
                     .backends = options->backends,
                     .models = options->models,
                     .config_path = g_strdup(options->config_path),
                     .folder = g_get_current_dir(),
                     .project_folders = folders_current(),
                     .live = options->live,
                     .only = options->only ? caller_copy(options->only) : NULL,
                     .listers = {thread_pool_new(MAX_LISTERS), lister_run},
                     .indexers = {thread_pool_new(indexer_count()), indexer_run},
                     .syncer = {thread_pool_new(1), store_sync_run},
                     .registrars = thread_pool_new(MAX_REGISTRARS),
                     .starting = PTHREAD_MUTEX_INITIALIZER,
                     .switching = PTHREAD_MUTEX_INITIALIZER,
                     .reading = PTHREAD_MUTEX_INITIALIZER,
                     .arranging = PTHREAD_MUTEX_INITIALIZER,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .published = PTHREAD_COND_INITIALIZER,
                     .worked = PTHREAD_COND_INITIALIZER,
                     .tick = PTHREAD_COND_INITIALIZER,
                     .config = config_ref(options->config),
                     .registered = g_ptr_array_new(),
                     .pending_registrations =
                         g_ptr_array_new_with_free_func((GDestroyNotify)pending_registration_unref),
                     .dropped = g_ptr_array_new_with_free_func((GDestroyNotify)tracked_unref),
                     .all_backends = g_ptr_array_new(),
                     .by_backend = g_hash_table_new(g_str_hash, g_str_equal),
                     .models_state = MODELS_LOADING};
    if (self->live && !(self->analysis_thread = analysis_thread_new(self->store, on_analysed, self, error)))
        return NULL;
    /* Here, where having no thread can be reported. It sleeps until ingest_start. */
    self->has_scheduler =
        reconcile_read(self, error) && thread_start(&self->scheduler, scheduler_run, self, error);
    return self->has_scheduler ? g_steal_pointer(&self) : NULL;
}

static GPtrArray *all_tracked(Ingest *self) {
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)tracked_unref);
    LOCK(&self->lock);
    for (TrackedIter it = {.ingest = self}; tracked_next_locked(&it);)
        g_ptr_array_add(all, tracked_ref(it.tracked));
    return all;
}

typedef struct {
    Ingest *ingest;
    GPtrArray *backends;
    Deadline models_due;
    atomic_uint next;
} WarmStart;

static void warm_backends(void *data) {
    WarmStart *start = data;
    for (guint i; (i = atomic_fetch_add(&start->next, 1)) < start->backends->len;) {
        TrackedBackend *tracked = start->backends->pdata[i];
        if (!tracked->spec->disabled && indexer_warm(start->ingest, tracked, start->models_due)) {
            LOCK(&start->ingest->lock);
            tracked->tasks &= ~TASK_LOAD;
        }
    }
}

static void load_stored(Ingest *self) {
    g_autoptr(GError) error = NULL;
    if (!store_sync_listings(self, &error))
        log_warn("reading the stored catalog: %s", error->message);
    g_autoptr(GPtrArray) all_backends = all_tracked(self);
    WarmStart start = {self, all_backends, deadline_in(MODEL_WAIT_SECONDS), 0};
    guint threads = MIN(indexer_count(), all_backends->len);
    g_autoptr(ThreadPool) helpers = thread_pool_new(UNLIMITED_THREADS);
    while (threads-- > 1 && thread_pool_push(helpers, warm_backends, &start, NULL))
        continue;
    warm_backends(&start);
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
        for (TrackedIter it = {.ingest = self}; tracked_next_locked(&it);)
            tracked_request_locked(self, it.tracked, 0, false);
        publish_now_locked(self);
        pthread_cond_signal(&self->tick);
    }
    backends_listen(self->backends, lister_hear, self);
    atomic_store(&self->running, true);
    if (self->live) {
        self->watch = store_watch(self->store, store_sync_hear, self);
        LOCK(&self->lock);
        request_sync_locked(self, SYNC_REGISTRATIONS | SYNC_LISTINGS | SYNC_REVIEWS); /* since we read */
    }
}

static void stop_work(Ingest *self) {
    g_autoptr(GPtrArray) pending_registrations =
        g_ptr_array_new_with_free_func((GDestroyNotify)pending_registration_unref);
    {
        LOCK(&self->lock);
        self->stopping = true;
        for (guint i = 0; i < self->pending_registrations->len; i++)
            g_ptr_array_add(pending_registrations,
                            pending_registration_ref(self->pending_registrations->pdata[i]));
        pthread_cond_signal(&self->tick);
    }
    if (self->started)
        backends_listen(self->backends, NULL, NULL);
    if (self->has_scheduler)
        pthread_join(self->scheduler, NULL);
    g_autoptr(GPtrArray) all_backends = all_tracked(self);
    tracked_wake_dropped(self); /* after that, so that one which is dropped meanwhile is in either */
    for (guint i = 0; i < all_backends->len; i++)
        cancel_request(&((TrackedBackend *)all_backends->pdata[i])->removed);
    for (guint i = 0; i < pending_registrations->len; i++)
        cancel_request(&((PendingRegistration *)pending_registrations->pdata[i])->cancel);
    g_clear_pointer(&self->watch, store_watch_stop);
}

void ingest_free(Ingest *self) {
    stop_work(self);
    thread_pool_free(self->registrars);
    thread_pool_free(self->syncer.threads);
    thread_pool_free(self->listers.threads);
    thread_pool_free(self->indexers.threads);
    g_clear_pointer(&self->analysis_thread, analysis_thread_free);
    g_clear_pointer(&self->readonly_analysis, g_hash_table_unref);
    g_clear_pointer(&self->catalog, catalog_unref);
    g_hash_table_unref(self->by_backend);
    g_ptr_array_unref(self->all_backends);
    g_ptr_array_unref(self->dropped);
    g_ptr_array_unref(self->pending_registrations);
    g_ptr_array_unref(self->registered);
    config_unref(self->config);
    g_clear_pointer(&self->only, caller_free);
    g_free(self->folder);
    g_strfreev(self->project_folders);
    g_free(self->config_path);
    g_free(self);
}

Catalog *ingest_catalog(Ingest *self) {
    return current_catalog(self);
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
    TrackedBackend *shared = tracked_find_locked(self, spec);
    if (!shared || shared->spec->disabled)
        return;
    TrackedBackend *tracked = tracked_for_user_locked(shared, user);
    tracked_request_locked(self, tracked, TASK_LIST, true);
    if (!tracked->listing) {
        g_clear_pointer(&tracked->error, g_free);
        tracked->awaited = true;
        publish_now_locked(self);
    }
}

void ingest_analyse_readonly(Ingest *self) {
    g_autoptr(Catalog) catalog = ingest_catalog(self);
    GHashTable *readonly_analysis = review_analyse_readonly(self->store, catalog);
    LOCK(&self->lock);
    g_clear_pointer(&self->readonly_analysis, g_hash_table_unref);
    self->readonly_analysis = readonly_analysis;
    publish_now_locked(self);
}

void ingest_serves_on(Ingest *self, int port) {
    atomic_store(&self->port, port);
    reconcile_arrange(self, NULL);
}

void ingest_load(Ingest *self, const ServerSpec *spec) {
    g_autoptr(TrackedBackend) tracked = NULL;
    g_autoptr(TrackedBackend) personal = NULL;
    {
        LOCK(&self->lock);
        TrackedBackend *found = tracked_find_locked(self, spec);
        if (!found)
            return;
        tracked = tracked_ref(found);
        if (self->only && self->only->user)
            personal = tracked_ref(tracked_for_user_locked(found, self->only->user));
    }
    if (!personal || !indexer_warm(self, personal, 0))
        indexer_warm(self, tracked, 0);
    LOCK(&self->lock);
    tracked->awaited = false;
    publish_now_locked(self);
}
