#include "ingest/lister.h"

#include "backend/sign_in.h"
#include "base/backoff.h"
#include "base/log.h"
#include "store/tables/listings.h"

#define FIRST_RETRY_SECONDS 1.0
#define LONGEST_RETRY_SECONDS 3600.0
/* Between two listings, should a backend announce a change each time it is listed. */
#define PAUSE (250 * G_TIME_SPAN_MILLISECOND)
#define WARMING_POLL_SECONDS 0.5

StoredListing *stored_listing_from(ToolList *listed) {
    char hash[HASH_SIZE];
    listing_hash(listed->instructions, listed->capabilities, listed->tools, listed->server_info, hash);
    StoredListing *listing = g_new(StoredListing, 1);
    *listing = (StoredListing){.instructions = g_steal_pointer(&listed->instructions),
                               .capabilities = g_steal_pointer(&listed->capabilities),
                               .server_info = g_steal_pointer(&listed->server_info),
                               .era = g_steal_pointer(&listed->revision),
                               .tools = g_steal_pointer(&listed->tools),
                               .content_hash = g_strdup(hash),
                               .listed_at = g_get_real_time()};
    return listing;
}

static bool has_content_locked(const TrackedBackend *tracked, const char *hash) {
    if (tracked->fresh)
        return g_str_equal(tracked->fresh->content_hash, hash);
    return tracked->listing && g_str_equal(tracked->listing->content_hash, hash);
}

/* A user's own process or session offers other tools than everyone's. That may be its user's doing, or the
 * server may have changed for all, which only everyone's connection can tell. */
static void diverge_locked(Ingest *self, TrackedBackend *personal, TrackedBackend *shared) {
    tracked_request_locked(self, shared, TASK_LIST, false);
    if (personal->listing || !shared->listing)
        return;
    /* The review must see what the tools were before, or a changed one would pass as new. */
    personal->listing = listing_ref(shared->listing);
    personal->embedded = shared->embedded;
    personal->unsaved = true;
}

/* A list that is short of tools while its backend warms up must not replace one that has them: they would
 * vanish for a moment at every start. Nor may a command that answers once take an empty one for the truth. */
static bool hold_back(Ingest *self, TrackedBackend *tracked, const ToolList *listed) {
    LOCK(&self->lock);
    const TrackedBackend *served = tracked->listing ? tracked : tracked_find_locked(self, tracked->spec);
    size_t expected = served && served->listing && (served == tracked || !listed->personal)
                          ? served->listing->count
                          : !self->live;
    tracked->holding = listed->early && listed->count < expected;
    if (tracked->holding)
        tracked->due = deadline_in(WARMING_POLL_SECONDS);
    return tracked->holding;
}

static Deadline next_listing_locked(const Ingest *self, const ToolList *listed) {
    Deadline poll = deadline_in(self->config->settings.poll_seconds);
    if (!listed->settles)
        return poll;
    return MIN(poll, listed->count ? listed->settles : deadline_in(WARMING_POLL_SECONDS));
}

/* False if it is a user's that has nothing of its own, and is no longer tracked. */
static bool accept_listing(Ingest *self, TrackedBackend *tracked, ToolList *listed) {
    StoredListing *fresh = stored_listing_from(listed);
    LOCK(&self->lock);
    TrackedBackend *shared = tracked_find_locked(self, tracked->spec);
    if (tracked->user && shared && !listed->personal) {
        if (has_content_locked(shared, fresh->content_hash)) {
            stored_listing_free(fresh);
            if (shared->error)
                tracked_request_locked(self, shared, TASK_LIST, false);
            tracked_record_locked(self, shared, tracked->user);
            tracked_drop_user_locked(self, shared, tracked);
            request_publication_locked(self);
            return false;
        }
        if (!has_content_locked(tracked, fresh->content_hash))
            diverge_locked(self, tracked, shared);
    }
    tracked->failures = 0;
    g_clear_pointer(&tracked->error, g_free);
    tracked->due = next_listing_locked(self, listed);
    g_clear_pointer(&tracked->fresh, stored_listing_free);
    tracked->fresh = fresh;
    tracked_request_locked(self, tracked, TASK_INDEX | TASK_RECORD, false);
    return true;
}

/* A command that keeps failing is started ever more rarely; a URL costs little, and is asked at each poll. */
static double retry_seconds(const TrackedBackend *tracked, double poll_seconds) {
    if (tracked->listing)
        return poll_seconds;
    double longest = tracked->spec->url ? poll_seconds : LONGEST_RETRY_SECONDS;
    return backoff_seconds((Backoff){FIRST_RETRY_SECONDS, longest}, tracked->failures - 1);
}

static void accept_failure(Ingest *self, TrackedBackend *tracked, const GError *error) {
    LOCK(&self->lock);
    bool sign_in = error_is(error, SB_ERROR_UNAUTHORIZED);
    if (g_strcmp0(tracked->error, error->message) != 0 &&
        !(sign_in && tracked->personal && tracked->personal->len))
        log_warn("server \"%s\": %s", tracked->spec->id, error->message);
    g_free(tracked->error);
    tracked->error = g_strdup(error->message);
    tracked->failed_at = g_get_real_time();
    tracked->failures++;
    tracked->holding = false;
    double poll_seconds = self->config->settings.poll_seconds;
    tracked->due = tracked->spec->problem
                       ? NO_DEADLINE
                       : deadline_in(sign_in ? poll_seconds : retry_seconds(tracked, poll_seconds));
    if (tracked->user && !tracked->listing)
        tracked->due = sign_in || tracked->spec->argv ? NO_DEADLINE : tracked->due;
    /* The indexer ends the wait, once whoever waits can read the failure from the store. */
    tracked_request_locked(self, tracked, TASK_RECORD, true);
}

static bool has_listing(Ingest *self, const TrackedBackend *tracked) {
    LOCK(&self->lock);
    return tracked->listing;
}

/* What a user's sign-in or process gave goes with it. */
static void forget_listing(Ingest *self, TrackedBackend *tracked) {
    BackendKey key = tracked_key(tracked);
    if (!inventory_drop_listing(self->store, &key, NULL))
        return;
    LOCK(&self->lock);
    g_clear_pointer(&tracked->listing, listing_unref);
    request_publication_locked(self);
}

static void list(Ingest *self, TrackedBackend *tracked) {
    g_auto(ToolList) listed = {0};
    g_autoptr(GError) error = NULL;
    if (tracked->spec->problem) {
        fail(&error, SB_ERROR_INVALID, "%s", tracked->spec->problem);
    } else if (backends_list_tools(self->backends, tracked->spec, tracked->user, &tracked->removed, &listed,
                                   &error)) {
        bool kept = hold_back(self, tracked, &listed) || accept_listing(self, tracked, &listed);
        if (!kept && has_listing(self, tracked))
            forget_listing(self, tracked);
    }
    if (!error || cancel_requested(&tracked->removed))
        return;
    if (tracked->user && error_is(error, SB_ERROR_UNAUTHORIZED) &&
        !sign_in_held_by_sibling(self->backends, tracked->spec, tracked->user))
        forget_listing(self, tracked);
    accept_failure(self, tracked, error);
}

static bool is_running(Ingest *self, const TrackedBackend *tracked) {
    return tracked->spec->url || backends_state(self->backends, tracked->spec, tracked->user) == BACKEND_UP;
}

void lister_run(void *job) {
    g_autoptr(TrackedBackend) tracked = job;
    Ingest *self = tracked->ingest;
    guint tasks;
    gint64 last_tried;
    {
        LOCK(&self->lock);
        last_tried = tracked->tried_at;
    }
    cancel_sleep(&tracked->removed, last_tried + PAUSE);
    {
        LOCK(&self->lock);
        tasks = tracked->tasks;
        tracked->tasks &= ~LISTER_TASKS;
    }
    bool wanted = !cancel_requested(&tracked->removed) && (tasks & TASK_LIST || is_running(self, tracked));
    if (wanted)
        list(self, tracked);

    LOCK(&self->lock);
    if (wanted) {
        tracked->tried_at = g_get_monotonic_time();
        tracked->unverified = false;
    }
    tracked->with_lister = false;
    tracked_request_locked(self, tracked, 0, false);
    pthread_cond_broadcast(&self->worked);
}

void lister_hear(BackendEvent event, const ServerSpec *spec, const char *user, void *data) {
    Ingest *self = data;
    LOCK(&self->lock);
    TrackedBackend *shared = tracked_find_locked(self, spec);
    if (!shared)
        return;
    if (event == BACKEND_TOOLS_CHANGED && tracked_serves_user(self, user))
        tracked_request_locked(self, tracked_for_user_locked(shared, user), TASK_LIST, true);
    else if (event == BACKEND_STATE_CHANGED)
        tracked_record_locked(self, shared, user);
}
