/* Asks backends for their listings, and decides when to ask again. */
#include "ingest/pipeline.h"

#include "base/log.h"
#include "store/tables/inventory.h"

#define FIRST_RETRY_SECONDS 1.0
#define LONGEST_RETRY_SECONDS 3600.0
/* Between two listings, should a backend announce a change each time it is listed. */
#define PAUSE_SECONDS 0.25

StoredListing *stored_listing_from(ToolList *listed) {
    char hash[HASH_SIZE];
    listing_hash(listed->instructions, listed->capabilities, listed->tools, hash);
    StoredListing *listing = g_new(StoredListing, 1);
    *listing = (StoredListing){.instructions = g_steal_pointer(&listed->instructions),
                               .capabilities = g_steal_pointer(&listed->capabilities),
                               .era = g_steal_pointer(&listed->revision),
                               .tools = g_steal_pointer(&listed->tools),
                               .content_hash = g_strdup(hash),
                               .listed_at = g_get_real_time()};
    return listing;
}

static bool has_content_locked(const Source *source, const char *hash) {
    if (source->fresh)
        return g_str_equal(source->fresh->content_hash, hash);
    return source->listing && g_str_equal(source->listing->content_hash, hash);
}

/* A user's own process or session offers other tools than everyone's. That may be its user's doing, or the
 * server may have changed for all, which only everyone's connection can tell. */
static void diverge_locked(Ingest *self, Source *personal, Source *shared) {
    source_request_locked(self, shared, TASK_LIST, false);
    if (personal->listing || !shared->listing)
        return;
    /* The review must see what the tools were before, or a changed one would pass as new. */
    personal->listing = listing_ref(shared->listing);
    personal->embedded = shared->embedded;
    personal->unsaved = true;
}

/* Takes `fresh`. False if it is a user's that has nothing of its own, and whose Source is dropped. */
static bool accept_listing(Ingest *self, Source *source, StoredListing *fresh, bool signed_in) {
    LOCK(&self->lock);
    Source *shared = roster_find_locked(self, source->spec);
    if (source->user && shared && !signed_in) {
        if (has_content_locked(shared, fresh->content_hash)) {
            stored_listing_free(fresh);
            if (shared->error)
                source_request_locked(self, shared, TASK_LIST, false);
            source_drop_user_locked(shared, source);
            publish_soon_locked(self);
            return false;
        }
        if (!has_content_locked(source, fresh->content_hash))
            diverge_locked(self, source, shared);
    }
    source->failures = 0;
    g_clear_pointer(&source->error, g_free);
    source->due = deadline_in(self->config->settings.poll_seconds);
    g_clear_pointer(&source->fresh, stored_listing_free);
    source->fresh = fresh;
    source_request_locked(self, source, TASK_INDEX | TASK_RECORD, false);
    return true;
}

/* A command that keeps failing is started ever more rarely; a URL costs little, and is asked at each poll. */
static double retry_seconds(const Source *source, double poll_seconds) {
    if (source->listing)
        return poll_seconds;
    double longest = source->spec->url ? poll_seconds : LONGEST_RETRY_SECONDS;
    return MIN(FIRST_RETRY_SECONDS * (1 << MIN(source->failures - 1, 16)), longest);
}

static void accept_failure(Ingest *self, Source *source, const GError *error) {
    LOCK(&self->lock);
    bool sign_in = error_is(error, SB_ERROR_UNAUTHORIZED);
    if (g_strcmp0(source->error, error->message) != 0 &&
        !(sign_in && source->personal && source->personal->len))
        log_warn("server \"%s\": %s", source->spec->id, error->message);
    g_free(source->error);
    source->error = g_strdup(error->message);
    source->failures++;
    double poll_seconds = self->config->settings.poll_seconds;
    source->due = source->spec->problem
                      ? NO_DEADLINE
                      : deadline_in(sign_in ? poll_seconds : retry_seconds(source, poll_seconds));
    if (source->user && !source->listing)
        source->due = sign_in || source->spec->argv ? NO_DEADLINE : source->due;
    /* The indexer ends the wait, once whoever waits can read the failure from the store. */
    source_request_locked(self, source, TASK_RECORD, true);
}

static bool has_listing(Ingest *self, const Source *source) {
    LOCK(&self->lock);
    return source->listing;
}

/* What a user's sign-in or process gave goes with it. */
static void forget_listing(Ingest *self, Source *source) {
    BackendKey key = source_key(source);
    if (!inventory_drop_listing(self->store, &key, NULL))
        return;
    LOCK(&self->lock);
    g_clear_pointer(&source->listing, listing_unref);
    publish_soon_locked(self);
}

static void list(Ingest *self, Source *source) {
    g_auto(ToolList) listed = {0};
    g_autoptr(GError) error = NULL;
    if (source->spec->problem) {
        fail(&error, SB_ERROR_INVALID, "%s", source->spec->problem);
    } else if (backends_list_tools(self->backends, source->spec, source->user, &source->removed, &listed,
                                   &error)) {
        bool kept = accept_listing(self, source, stored_listing_from(&listed), listed.personal);
        if (!kept && has_listing(self, source))
            forget_listing(self, source);
    }
    if (!error || cancel_requested(&source->removed))
        return;
    if (source->user && error_is(error, SB_ERROR_UNAUTHORIZED))
        forget_listing(self, source);
    accept_failure(self, source, error);
}

static bool is_running(Ingest *self, const Source *source) {
    return source->spec->url || backends_state(self->backends, source->spec, source->user) == BACKEND_UP;
}

void lister_run(void *job, void *data) {
    Ingest *self = data;
    g_autoptr(Source) source = job;
    guint tasks;
    gint64 last_tried;
    {
        LOCK(&self->lock);
        last_tried = source->tried_at;
    }
    gint64 pause = last_tried + (gint64)(PAUSE_SECONDS * G_USEC_PER_SEC) - g_get_real_time();
    cancel_sleep(&source->removed, deadline_in(CLAMP((double)pause / G_USEC_PER_SEC, 0, PAUSE_SECONDS)));
    {
        LOCK(&self->lock);
        tasks = source->tasks;
        source->tasks &= ~LISTER_TASKS;
    }
    bool wanted = !cancel_requested(&source->removed) && (tasks & TASK_LIST || is_running(self, source));
    if (wanted)
        list(self, source);

    LOCK(&self->lock);
    if (wanted)
        source->tried_at = g_get_real_time();
    source->with_lister = false;
    source_request_locked(self, source, 0, false);
}

void lister_hear(BackendEvent event, const ServerSpec *spec, const char *user, void *data) {
    Ingest *self = data;
    LOCK(&self->lock);
    Source *shared = roster_find_locked(self, spec);
    if (!shared)
        return;
    if (event == BACKEND_TOOLS_CHANGED && source_serves_user(self, user))
        source_request_locked(self, source_for_user_locked(shared, user), TASK_LIST, true);
    else if (event == BACKEND_STATE_CHANGED && !user)
        source_request_locked(self, shared, TASK_RECORD, false);
}
