#include "ingest/scheduler.h"

#include "base/backoff.h"
#include "base/platform.h"
#include "ingest/config_watch.h"
#include "ingest/pipeline.h"
#include "ingest/publish.h"
#include "ingest/reconcile.h"
#include "ingest/verify.h"
#include "store/followers.h"

#define TICK_SECONDS 0.2
#define LOADING_TICK_SECONDS 0.002 /* a warm start's first answer waits for the models to be noticed */
#define RETRY_BACKOFF ((Backoff){1, 600})
#define FORGIVEN_AFTER G_TIME_SPAN_MINUTE
#define DAY_SECONDS 86400

typedef struct {
    Ingest *ingest;
    ConfigWatch config_watch;
    Deadline next_look, next_retry, next_keep;
    guint retries;
    Follower *follower; /* NULL unless live */
    gint64 acknowledged;
    bool worked; /* since memory was last trimmed */
} Scheduler;

static void follow_models(Ingest *self) {
    ModelsState state = models_state(self->models, NULL);
    LOCK(&self->lock);
    if (state == self->models_state)
        return;
    self->models_state = state;
    for (TrackedIter it = {.ingest = self}; state == MODELS_READY && tracked_next_locked(&it);)
        if (it.tracked->listing && !it.tracked->embedded)
            tracked_request_locked(self, it.tracked, TASK_INDEX, false);
    self->dirty = true;
}

static void follow_config(Scheduler *scheduler) {
    Ingest *self = scheduler->ingest;
    g_autoptr(Catalog) catalog = current_catalog(self);
    g_autoptr(Config) config = config_watch_check(&scheduler->config_watch, catalog->config);
    if (!config)
        return;
    audit_config_loaded(self->audit, config);
    reconcile_arrange(self, config);
}

static void poll_due_locked(Ingest *self) {
    gint64 now = g_get_monotonic_time();
    gint64 day_ago = g_get_real_time() - G_TIME_SPAN_DAY;
    Deadline next_poll = deadline_in(self->config->settings.poll_seconds);
    for (TrackedIter it = {.ingest = self}; tracked_next_locked(&it);) {
        TrackedBackend *tracked = it.tracked;
        if (tracked->listing && tracked->due != NO_DEADLINE)
            tracked->due = MIN(tracked->due, next_poll); /* the interval may have been shortened */
        if (tracked->due > now || tracked->with_lister || !(self->live || tracked->holding))
            continue;
        tracked->due = next_poll;
        bool neglected =
            tracked->listed_at < day_ago && (!tracked->tried_at || now - tracked->tried_at > G_TIME_SPAN_DAY);
        /* With neither a listing nor an error, it has answered, and waits its turn to be indexed. */
        bool must =
            (!tracked->listing && tracked->error) || tracked->unverified || tracked->holding || neglected;
        tracked_request_locked(self, tracked, must ? TASK_LIST : TASK_LIST_IF_RUNNING, false);
    }
}

static void sync_due_locked(Scheduler *scheduler) {
    Ingest *self = scheduler->ingest;
    if (deadline_passed(scheduler->next_keep)) {
        scheduler->next_keep = deadline_in(DAY_SECONDS);
        request_sync_locked(self, SYNC_KEEP);
    }
    if (self->failed_sync_jobs && deadline_passed(scheduler->next_retry)) {
        /* Saving again means embedding again, which a full disk must not cause without end. */
        bool failed_again = scheduler->next_retry && !deadline_passed(scheduler->next_retry + FORGIVEN_AFTER);
        scheduler->retries = failed_again ? scheduler->retries + 1 : 0;
        scheduler->next_retry = deadline_in(backoff_seconds(RETRY_BACKOFF, scheduler->retries));
        request_sync_locked(self, self->failed_sync_jobs);
        self->failed_sync_jobs = 0;
    }
}

static void hand_over_stranded(Ingest *self) {
    LOCK(&self->lock);
    if (!self->short_of_threads)
        return;
    self->short_of_threads = false;
    for (TrackedIter it = {.ingest = self}; tracked_next_locked(&it);)
        tracked_request_locked(self, it.tracked, 0, false);
}

static void look_around(Scheduler *scheduler) {
    Ingest *self = scheduler->ingest;
    scheduler->next_look = deadline_in(TICK_SECONDS);
    hand_over_stranded(self);
    if (self->live)
        follow_config(scheduler);
    {
        LOCK(&self->lock);
        poll_due_locked(self);
        verify_called_locked(self);
        sync_due_locked(scheduler);
    }
    if (scheduler->worked && thread_pool_wait(self->indexers.threads, 0)) {
        scheduler->worked = false;
        platform_trim_memory();
    }
}

/* A backend that is still starting may take minutes, and so may the model's download. Nobody waits for those.
 */
static bool is_being_indexed_locked(const TrackedBackend *tracked, bool downloading) {
    return tracked->server && tracked->server->pending &&
           (tracked->listing ? !downloading : tracked->with_indexer);
}

/* Tells `mcp add`, in another process, up to which registration requests here find what they should. */
static void acknowledge_locked(Scheduler *scheduler, bool downloading) {
    Ingest *self = scheduler->ingest;
    gint64 served = self->last_registration;
    if (!scheduler->follower || served == scheduler->acknowledged || self->dirty)
        return;
    for (guint i = 0; i < self->all_backends->len; i++) {
        const TrackedBackend *tracked = self->all_backends->pdata[i];
        if (tracked->spec->registration > scheduler->acknowledged &&
            is_being_indexed_locked(tracked, downloading))
            served = MIN(served, tracked->spec->registration - 1);
    }
    follower_acknowledge(scheduler->follower, served);
    scheduler->acknowledged = served;
}

/* False when it is time to stop. */
static bool publish_and_rest(Scheduler *scheduler) {
    Ingest *self = scheduler->ingest;
    bool downloading = models_downloading(self->models);
    LOCK(&self->lock);
    if (self->dirty && deadline_passed(self->next_publication)) {
        publish_now_locked(self);
        scheduler->worked = true;
    }
    acknowledge_locked(scheduler, downloading);
    Deadline wake = MIN(scheduler->next_look, self->dirty ? self->next_publication : NO_DEADLINE);
    if (self->models_state == MODELS_LOADING && !downloading)
        wake = MIN(wake, deadline_in(LOADING_TICK_SECONDS));
    if (!self->stopping && !self->dropped->len)
        cond_wait_until(&self->tick, &self->lock, wake);
    return !self->stopping;
}

static bool await_start(Ingest *self) {
    LOCK(&self->lock);
    while (!self->started && !self->stopping)
        pthread_cond_wait(&self->tick, &self->lock);
    return !self->stopping;
}

void *scheduler_run(void *data) {
    Ingest *self = data;
    if (!await_start(self))
        return NULL;
    Scheduler scheduler = {
        .ingest = self, .config_watch = {.path = self->config_path}, .next_look = deadline_in(TICK_SECONDS)};
    scheduler.follower = self->live ? follower_new(self->store) : NULL;
    do {
        tracked_wake_dropped(self);
        follow_models(self);
        if (deadline_passed(scheduler.next_look))
            look_around(&scheduler);
    } while (publish_and_rest(&scheduler));
    g_clear_pointer(&scheduler.follower, follower_free);
    config_watch_clear(&scheduler.config_watch);
    return NULL;
}
