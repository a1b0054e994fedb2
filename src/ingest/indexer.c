#include "ingest/indexer.h"
#include "ingest/health.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "ingest/embeddings.h"

/* An unchanged listing is written again only to move its date, which need not be exact. */
#define REDATE_AFTER G_TIME_SPAN_HOUR
#define VERIFY_SECONDS 1.0 /* lets a host's first requests go before every command starts */
#define QUICK_TOOLS 100    /* as many as are embedded in about half a second */

typedef struct {
    Ingest *ingest;
    TrackedBackend *tracked;
    StoreLock *lock;
    StoredListing *text; /* what to build from */
    bool save;           /* the store does not have it */
    size_t may_embed;    /* with more tools to embed than this, it is first served by its words */
    Deadline models_due; /* until then, a model that is loading is waited for */
    bool stale;          /* the served listing's verdicts are */

    Listing *listing;
    bool embedded, embedding_failed, unsaved;
} Build;

static void build_clear(Build *self) {
    g_clear_pointer(&self->lock, store_unlock);
    g_clear_pointer(&self->text, stored_listing_free);
    g_clear_pointer(&self->listing, listing_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Build, build_clear)

StoreLock *indexer_lock(Store *store, const char *definition, Cancel *cancel, GError **error) {
    g_autofree char *name = g_strconcat("ingest:", definition, NULL);
    return store_lock_patiently(store, name, cancel, error);
}

/* The lock only saves doing the work twice, so the work goes on without it. */
static void take_lock(Build *b) {
    if (!b->lock)
        b->lock = indexer_lock(b->ingest->store, b->tracked->spec->definition, &b->tracked->removed, NULL);
}

static void note_unsaved(Build *b, const GError *error) {
    if (g_error_matches(error, STORE_ERROR, STORE_ERROR_NOT_FOUND))
        return; /* removed meanwhile */
    log_warn("server \"%s\": its tools are served, but not yet stored: %s", b->tracked->spec->id,
             error->message);
    b->unsaved = true;
}

static void add_vectors(Build *b, const ModelSet *models) {
    Store *store = b->ingest->store;
    BackendKey key = tracked_key(b->tracked);
    g_autoptr(Embeddings) embeddings = embeddings_load(store, &key, models, b->listing);
    if (embeddings_missing(embeddings) > b->may_embed)
        return;
    if (embeddings_missing(embeddings) && !b->lock) {
        take_lock(b);
        embeddings_free(embeddings); /* whoever held the lock has made them */
        embeddings = embeddings_load(store, &key, models, b->listing);
    }
    bool any_new = embeddings_missing(embeddings);
    g_autoptr(GError) error = NULL;
    b->embedded = embeddings_index(embeddings, &b->tracked->removed, &error);
    b->embedding_failed = !b->embedded;
    if (!b->embedded && !error_is(error, SB_ERROR_CANCELLED))
        log_warn("server \"%s\" is searched by its words alone: %s", b->tracked->spec->id, error->message);
    else if (b->embedded && (any_new || b->save) && !embeddings_save(embeddings, &error))
        note_unsaved(b, error);
}

static Listing *served_listing(Ingest *self, const TrackedBackend *tracked) {
    LOCK(&self->lock);
    return tracked->listing ? listing_ref(tracked->listing) : NULL;
}

/* One registration, or one name in one config file: projects reuse names. */
static char *history_key_of(const Ingest *self, const ServerSpec *spec) {
    g_autofree char *file =
        spec->registration ? NULL : g_canonicalize_filename(self->config_path, self->folder);
    g_autoptr(GString) text = g_string_new(NULL);
    write_string(text, tier_name(spec->tier), spec->owner);
    write_string(text, "file", file);
    write_int(text, spec->id, spec->registration);
    char *hash = g_malloc(HASH_SIZE);
    hash_text(text->str, hash);
    return hash;
}

static void add_verdicts(Build *b) {
    g_autoptr(Listing) previous = served_listing(b->ingest, b->tracked);
    g_autofree char *history_key = history_key_of(b->ingest, b->tracked->spec);
    BackendKey key = tracked_key(b->tracked);
    g_autoptr(GError) error = NULL;
    if (!review_listing(b->ingest->store, &key, history_key, b->listing, previous, &error) && !b->unsaved)
        note_unsaved(b, error);
}

static bool verdicts_are_stale(Ingest *self, const TrackedBackend *tracked) {
    g_autoptr(Listing) listing = served_listing(self, tracked);
    BackendKey key = tracked_key(tracked);
    g_autofree char *history_key = history_key_of(self, tracked->spec);
    return listing && !review_is_current(self->store, &key, history_key, listing);
}

static void save_text(Build *b) {
    BackendKey key = tracked_key(b->tracked);
    g_autoptr(GError) error = NULL;
    if (!b->unsaved && !listing_put(b->ingest->store, &key, b->text, &error))
        note_unsaved(b, error);
}

static bool build(Build *b, GError **error) {
    const StoredListing *text = b->text;
    b->listing =
        listing_new(b->tracked->spec->id, text->instructions, text->capabilities, text->tools, error);
    if (!b->listing)
        return false;
    listing_set_server_info(b->listing, text->server_info);
    b->listing->index = index_new(b->listing);
    const ModelSet *models = models_wait_for_load(b->ingest->models, b->models_due);
    if (models)
        add_vectors(b, models);
    add_verdicts(b);
    if (b->save)
        save_text(b);
    return true;
}

/* A stored listing is served at once, but the backend may have been rebuilt since, so it is soon asked. That
 * is spared one that another process has just listed while we ran, and the many users of a shared router. */
static void schedule_first_listing_locked(const Ingest *self, TrackedBackend *tracked) {
    bool is_news = self->started && tracked->listing && tracked->listing->count &&
                   g_get_real_time() - tracked->listed_at < G_TIME_SPAN_MINUTE;
    tracked->unverified = !is_news && (!tracked->user || (self->only && tracked->spec->url));
    double poll_seconds = self->config->settings.poll_seconds;
    tracked->due = deadline_in(tracked->unverified ? MIN(VERIFY_SECONDS, poll_seconds) : poll_seconds);
}

/* Without `listing`, only the date and the state of saving have changed. */
static void install(Build *b) {
    Ingest *self = b->ingest;
    TrackedBackend *tracked = b->tracked;
    LOCK(&self->lock);
    if (b->listing) {
        g_clear_pointer(&tracked->listing, listing_unref);
        tracked->listing = listing_ref(b->listing);
        tracked->embedded = b->embedded;
        tracked->embedding_failed = b->embedding_failed;
        tracked->awaited = false;
        request_publication_locked(self);
    }
    g_free(tracked->era);
    tracked->era = g_strdup(b->text->era);
    tracked->listed_at = b->text->listed_at;
    tracked->unsaved = b->unsaved;
    tracked->saved_at = g_get_monotonic_time();
    if (b->unsaved)
        self->failed_sync_jobs |= SYNC_UNSAVED;
    if (tracked->due == NO_DEADLINE)
        schedule_first_listing_locked(self, tracked);
    if (!tracked->embedded && !tracked->embedding_failed && self->models_state == MODELS_READY)
        tracked_request_locked(self, tracked, TASK_INDEX, false);
}

static StoredListing *read_stored(Build *b) {
    BackendKey key = tracked_key(b->tracked);
    StoredListing *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!listing_get(b->ingest->store, &key, &text, &error))
        log_warn("reading the stored tools of \"%s\": %s", b->tracked->spec->id, error->message);
    return text;
}

bool indexer_warm(Ingest *self, TrackedBackend *tracked, Deadline models_due) {
    g_auto(Build) b = {.ingest = self, .tracked = tracked, .models_due = models_due};
    b.text = read_stored(&b);
    if (!b.text || !build(&b, NULL))
        return false;
    install(&b);
    return true;
}

static StoredListing *text_of_locked(const TrackedBackend *tracked) {
    const Listing *listing = tracked->listing;
    StoredListing *text = g_new(StoredListing, 1);
    *text = (StoredListing){g_strdup(listing->instructions), g_strdup(listing->capabilities),
                            g_strdup(tracked->era),          g_strdup(listing->tools_json),
                            g_strdup(listing->content_hash), tracked->listed_at,
                            g_strdup(listing->server_info)};
    return text;
}

static StoredListing *load(Build *b) {
    StoredListing *text = read_stored(b);
    if (text || !b->tracked->spec->registration)
        return text;
    take_lock(b); /* whoever is registering it stores its listing under the lock */
    return read_stored(b);
}

typedef enum { NEED_NOTHING, NEED_DATE, NEED_BUILD } Need;

/* Settles what to build from, and compares it with what is being served. */
static Need choose_text(Build *b) {
    TrackedBackend *tracked = b->tracked;
    bool has_model = models_get(b->ingest->models) != NULL;
    LOCK(&b->ingest->lock);
    if (tracked->fresh) {
        g_clear_pointer(&b->text, stored_listing_free);
        b->text = g_steal_pointer(&tracked->fresh);
        b->save = true;
        tracked->embedding_failed = false;
    }
    b->may_embed = tracked->listing ? SIZE_MAX : QUICK_TOOLS;
    bool lacks_vectors = has_model && !tracked->embedded && !tracked->embedding_failed;
    if (!b->text && tracked->listing && (lacks_vectors || tracked->unsaved || b->stale)) {
        b->text = text_of_locked(tracked);
        b->save = tracked->unsaved;
    }
    if (!b->text)
        return NEED_NOTHING;
    if (!tracked->listing || !g_str_equal(tracked->listing->content_hash, b->text->content_hash) ||
        lacks_vectors || tracked->unsaved || b->stale)
        return NEED_BUILD;
    return !b->save || b->text->listed_at - tracked->listed_at > REDATE_AFTER ? NEED_DATE : NEED_NOTHING;
}

static void give_up(Ingest *self, TrackedBackend *tracked, const GError *error) {
    log_warn("server \"%s\": %s", tracked->spec->id, error->message);
    LOCK(&self->lock);
    g_free(tracked->error);
    tracked->error = g_strdup(error->message);
    tracked->failed_at = g_get_real_time();
    tracked->embedding_failed = true;
    if (tracked->due == NO_DEADLINE) /* it was the stored listing, so ask for a new one */
        tracked_request_locked(self, tracked, TASK_LIST, false);
    else
        tracked->awaited = false;
    request_publication_locked(self);
}

static void update(Ingest *self, TrackedBackend *tracked, guint tasks) {
    g_auto(Build) b = {.ingest = self, .tracked = tracked};
    b.text = tasks & TASK_LOAD ? load(&b) : NULL;
    if (tasks & TASK_LOAD && !b.text) {
        LOCK(&self->lock);
        tracked_request_locked(self, tracked, TASK_LIST, false);
    }
    b.stale = tasks & TASK_REVIEW && verdicts_are_stale(self, tracked);
    g_autoptr(GError) error = NULL;
    Need need = choose_text(&b);
    if (need == NEED_DATE && b.save)
        save_text(&b);
    if (need == NEED_BUILD && !build(&b, &error))
        give_up(self, tracked, error);
    else if (need != NEED_NOTHING)
        install(&b);
}

static GHashTable *take_unrecorded_users(Ingest *self, TrackedBackend *tracked) {
    LOCK(&self->lock);
    return g_steal_pointer(&tracked->unrecorded_users);
}

/* For `mcp list` and the dashboard in another process. */
static void record_state(Ingest *self, TrackedBackend *tracked) {
    g_autoptr(GHashTable) users = take_unrecorded_users(self, tracked);
    g_autofree char **names = users ? (char **)g_hash_table_get_keys_as_array(users, NULL) : NULL;
    g_autoptr(GError) error = NULL;
    bool stored = health_record(self, tracked->spec, tracked->user, &error);
    for (char **user = names; stored && user && *user; user++)
        stored = health_record(self, tracked->spec, *user, &error);
    LOCK(&self->lock);
    if (!stored && users && !tracked->unrecorded_users)
        tracked->unrecorded_users = g_steal_pointer(&users);
    tracked->unrecorded = error && !g_error_matches(error, STORE_ERROR, STORE_ERROR_NOT_FOUND);
    if (tracked->unrecorded)
        self->failed_sync_jobs |= SYNC_UNSAVED;
}

void indexer_run(void *job) {
    g_autoptr(TrackedBackend) tracked = job;
    Ingest *self = tracked->ingest;
    guint tasks;
    {
        LOCK(&self->lock);
        tasks = tracked->tasks;
        tracked->tasks &= ~INDEXER_TASKS;
    }
    if (tasks & (TASK_LOAD | TASK_INDEX | TASK_REVIEW) && !cancel_requested(&tracked->removed))
        update(self, tracked, tasks);
    if (tasks & TASK_RECORD && !cancel_requested(&tracked->removed))
        record_state(self, tracked);

    LOCK(&self->lock);
    if (tasks & TASK_RECORD && tracked->awaited && tracked->error && !tracked->fresh) {
        tracked->awaited = false;
        request_publication_locked(self);
    }
    tracked->with_indexer = false;
    pthread_cond_broadcast(&self->worked);
    tracked_request_locked(self, tracked, 0, false);
}
