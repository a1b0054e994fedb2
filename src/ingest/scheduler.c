/* The thread that does whatever is due: publications, polls, retries, and looking at the config file and the
 * models. It never waits for the store or a backend. */
#include "ingest/pipeline.h"

#include "base/platform.h"
#include "ingest/config_watch.h"

#define TICK_SECONDS 0.2
#define LOADING_TICK_SECONDS 0.002 /* a warm start's first answer waits for the models to be noticed */
#define FIRST_RETRY_SECONDS 1
#define LONGEST_RETRY_SECONDS 600
#define FORGIVEN_AFTER G_TIME_SPAN_MINUTE
#define DAY_SECONDS 86400

typedef struct {
    Ingest *ingest;
    Reload reload;
    Deadline next_look, next_retry, next_keep;
    double retry_seconds;
    bool worked; /* since memory was last trimmed */
} Clock;

static void follow_models(Ingest *self) {
    ModelsState state = models_state(self->models, NULL);
    LOCK(&self->lock);
    if (state == self->models_state)
        return;
    self->models_state = state;
    for (SourceIter it = {.ingest = self}; state == MODELS_READY && source_next_locked(&it);)
        if (it.source->listing && !it.source->embedded)
            source_request_locked(self, it.source, TASK_INDEX, false);
    self->dirty = true;
}

static void follow_config(Clock *clock) {
    Ingest *self = clock->ingest;
    g_autoptr(Catalog) catalog = ingest_catalog(self);
    g_autoptr(Config) config = reload_check(&clock->reload, catalog->config);
    if (config)
        roster_arrange(self, config);
}

static void poll_due_locked(Ingest *self) {
    gint64 now = g_get_monotonic_time();
    gint64 day_ago = g_get_real_time() - G_TIME_SPAN_DAY;
    Deadline next_poll = deadline_in(self->config->settings.poll_seconds);
    for (SourceIter it = {.ingest = self}; source_next_locked(&it);) {
        Source *source = it.source;
        if (source->listing && source->due != NO_DEADLINE)
            source->due = MIN(source->due, next_poll); /* the interval may have been shortened */
        if (source->due > now || source->with_lister)
            continue;
        source->due = next_poll;
        bool must = !source->listing || MAX(source->listed_at, source->tried_at) < day_ago;
        source_request_locked(self, source, must ? TASK_LIST : TASK_LIST_IF_RUNNING, false);
    }
}

static void request_chores_locked(Clock *clock) {
    Ingest *self = clock->ingest;
    if (deadline_passed(clock->next_keep)) {
        clock->next_keep = deadline_in(DAY_SECONDS);
        follow_request_locked(self, CHORE_KEEP);
    }
    if (self->failed_chores && deadline_passed(clock->next_retry)) {
        /* Saving again means embedding again, which a full disk must not cause without end. */
        bool failed_again = !deadline_passed(clock->next_retry + FORGIVEN_AFTER);
        clock->retry_seconds =
            CLAMP(failed_again ? 2 * clock->retry_seconds : 0, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS);
        clock->next_retry = deadline_in(clock->retry_seconds);
        follow_request_locked(self, self->failed_chores);
        self->failed_chores = 0;
    }
}

static void look_around(Clock *clock) {
    Ingest *self = clock->ingest;
    clock->next_look = deadline_in(TICK_SECONDS);
    if (self->live) {
        follow_config(clock);
        LOCK(&self->lock);
        poll_due_locked(self);
        request_chores_locked(clock);
    }
    if (clock->worked && crew_is_idle(self->indexers)) {
        clock->worked = false;
        platform_trim_memory();
    }
}

/* False when it is time to stop. */
static bool publish_and_rest(Clock *clock) {
    Ingest *self = clock->ingest;
    bool downloading = models_downloading(self->models);
    LOCK(&self->lock);
    if (self->dirty && deadline_passed(self->next_publication)) {
        publish_now_locked(self);
        clock->worked = true;
    }
    Deadline wake = MIN(clock->next_look, self->dirty ? self->next_publication : NO_DEADLINE);
    if (self->models_state == MODELS_LOADING && !downloading)
        wake = MIN(wake, deadline_in(LOADING_TICK_SECONDS));
    if (!self->stopping)
        cond_wait_until(&self->tick, &self->lock, wake);
    return !self->stopping;
}

void *clock_run(void *data) {
    Ingest *self = data;
    Clock clock = {
        .ingest = self, .reload = {.path = self->config_path}, .next_look = deadline_in(TICK_SECONDS)};
    do {
        follow_models(self);
        if (deadline_passed(clock.next_look))
            look_around(&clock);
    } while (publish_and_rest(&clock));
    reload_clear(&clock.reload);
    return NULL;
}
