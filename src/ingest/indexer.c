/* Turns a listing's text, fresh or stored, into a searchable Listing, and stores what was new. */
#include "ingest/pipeline.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "ingest/embeddings.h"

/* An unchanged listing is written again only to move its date, which need not be exact. */
#define REDATE_AFTER G_TIME_SPAN_HOUR

typedef struct {
    Ingest *ingest;
    Source *source;
    const ModelSet *models; /* NULL: words alone */
    StoreLock *lock;
    StoredListing *text; /* what to build from */
    bool save;           /* the store does not have it */
    bool may_embed;
    bool stale; /* the served listing's verdicts are */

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
        b->lock = indexer_lock(b->ingest->store, b->source->spec->definition, &b->source->removed, NULL);
}

static void note_unsaved(Build *b, const GError *error) {
    if (g_error_matches(error, STORE_ERROR, STORE_ERROR_NOT_FOUND))
        return; /* removed meanwhile */
    log_warn("server \"%s\": its tools are served, but not yet stored: %s", b->source->spec->id,
             error->message);
    b->unsaved = true;
}

static void add_vectors(Build *b) {
    Store *store = b->ingest->store;
    g_autoptr(Embeddings) embeddings = embeddings_load(store, b->models, b->listing);
    if (embeddings_missing(embeddings) && !b->may_embed)
        return;
    if (embeddings_missing(embeddings) && !b->lock) {
        take_lock(b);
        embeddings_free(embeddings); /* whoever held the lock has made them */
        embeddings = embeddings_load(store, b->models, b->listing);
    }
    bool any_new = embeddings_missing(embeddings);
    g_autoptr(GError) error = NULL;
    b->listing->index = embeddings_index(embeddings, &b->source->removed, &error);
    b->embedded = b->listing->index;
    b->embedding_failed = !b->embedded;
    BackendKey key = source_key(b->source);
    if (!b->embedded && !error_is(error, SB_ERROR_CANCELLED))
        log_warn("server \"%s\" is searched by its words alone: %s", b->source->spec->id, error->message);
    else if (b->embedded && (any_new || b->save) && !embeddings_save(embeddings, &key, &error))
        note_unsaved(b, error);
}

static Listing *served_listing(Ingest *self, const Source *source) {
    LOCK(&self->lock);
    return source->listing ? listing_ref(source->listing) : NULL;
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
    g_autoptr(Listing) previous = served_listing(b->ingest, b->source);
    g_autofree char *history_key = history_key_of(b->ingest, b->source->spec);
    BackendKey key = source_key(b->source);
    g_autoptr(GError) error = NULL;
    if (!review_listing(b->ingest->store, &key, history_key, b->listing, previous, &error) && !b->unsaved)
        note_unsaved(b, error);
}

static bool verdicts_are_stale(Ingest *self, const Source *source) {
    g_autoptr(Listing) listing = served_listing(self, source);
    BackendKey key = source_key(source);
    g_autofree char *history_key = history_key_of(self, source->spec);
    return listing && !review_is_current(self->store, &key, history_key, listing);
}

static void save_text(Build *b) {
    BackendKey key = source_key(b->source);
    g_autoptr(GError) error = NULL;
    if (!b->unsaved && !listing_put(b->ingest->store, &key, b->text, &error))
        note_unsaved(b, error);
}

static bool build(Build *b, GError **error) {
    const StoredListing *text = b->text;
    b->listing = listing_new(b->source->spec->id, text->instructions, text->capabilities, text->tools, error);
    if (!b->listing)
        return false;
    if (b->models)
        add_vectors(b);
    if (!b->listing->index && !(b->listing->index = index_new(b->listing, NULL, error)))
        return false;
    add_verdicts(b);
    if (b->save)
        save_text(b);
    return true;
}

/* A stored listing is as good as a poll, and a command's is not checked before the first one. */
static Deadline first_due(const Ingest *self, const Source *source) {
    double poll_seconds = self->config->settings.poll_seconds;
    double age = (double)(g_get_real_time() - source->listed_at) / G_USEC_PER_SEC;
    return deadline_in(source->spec->url ? CLAMP(poll_seconds - age, 0, poll_seconds) : poll_seconds);
}

/* Without `listing`, only the date and the state of saving have changed. */
static void install(Build *b) {
    Ingest *self = b->ingest;
    Source *source = b->source;
    LOCK(&self->lock);
    if (b->listing) {
        g_clear_pointer(&source->listing, listing_unref);
        source->listing = listing_ref(b->listing);
        source->embedded = b->embedded;
        source->embedding_failed = b->embedding_failed;
        source->awaited = false;
        publish_soon_locked(self);
    }
    g_free(source->era);
    source->era = g_strdup(b->text->era);
    source->listed_at = b->text->listed_at;
    source->unsaved = b->unsaved;
    source->saved_at = g_get_monotonic_time();
    if (b->unsaved)
        self->failed_chores |= CHORE_UNSAVED;
    if (source->due == NO_DEADLINE)
        source->due = first_due(self, source);
    if (!source->embedded && !source->embedding_failed && self->models_state == MODELS_READY)
        source_request_locked(self, source, TASK_INDEX, false);
}

static StoredListing *read_stored(Build *b) {
    BackendKey key = source_key(b->source);
    StoredListing *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!listing_get(b->ingest->store, &key, &text, &error))
        log_warn("reading the stored tools of \"%s\": %s", b->source->spec->id, error->message);
    return text;
}

bool indexer_warm(Ingest *self, Source *source) {
    g_auto(Build) b = {.ingest = self, .source = source, .models = models_get(self->models)};
    b.text = read_stored(&b);
    if (!b.text || !build(&b, NULL))
        return false;
    install(&b);
    return true;
}

static StoredListing *text_of_locked(const Source *source) {
    const Listing *listing = source->listing;
    StoredListing *text = g_new(StoredListing, 1);
    *text = (StoredListing){g_strdup(listing->instructions), g_strdup(listing->capabilities),
                            g_strdup(source->era),           g_strdup(listing->tools_json),
                            g_strdup(listing->content_hash), source->listed_at};
    return text;
}

static StoredListing *load(Build *b) {
    StoredListing *text = read_stored(b);
    if (text || !b->source->spec->registration)
        return text;
    take_lock(b); /* whoever is registering it stores its listing under the lock */
    return read_stored(b);
}

typedef enum { NEED_NOTHING, NEED_DATE, NEED_BUILD } Need;

/* Settles what to build from, and compares it with what is being served. */
static Need choose_text(Build *b) {
    Source *source = b->source;
    LOCK(&b->ingest->lock);
    if (source->fresh) {
        g_clear_pointer(&b->text, stored_listing_free);
        b->text = g_steal_pointer(&source->fresh);
        b->save = true;
        source->embedding_failed = false;
    }
    bool lacks_vectors = b->models && !source->embedded && !source->embedding_failed;
    if (!b->text && source->listing && (lacks_vectors || source->unsaved || b->stale)) {
        b->text = text_of_locked(source);
        b->save = source->unsaved;
    }
    if (!b->text)
        return NEED_NOTHING;
    if (!source->listing || !g_str_equal(source->listing->content_hash, b->text->content_hash) ||
        lacks_vectors || source->unsaved || b->stale)
        return NEED_BUILD;
    return !b->save || b->text->listed_at - source->listed_at > REDATE_AFTER ? NEED_DATE : NEED_NOTHING;
}

static void give_up(Ingest *self, Source *source, const GError *error) {
    log_warn("server \"%s\": %s", source->spec->id, error->message);
    LOCK(&self->lock);
    g_free(source->error);
    source->error = g_strdup(error->message);
    source->embedding_failed = true;
    if (source->due == NO_DEADLINE) /* it was the stored listing, so ask for a new one */
        source_request_locked(self, source, TASK_LIST, false);
    else
        source->awaited = false;
    publish_soon_locked(self);
}

static void update(Ingest *self, Source *source, guint tasks) {
    g_auto(Build) b = {.ingest = self, .source = source, .may_embed = true};
    b.text = tasks & TASK_LOAD ? load(&b) : NULL;
    if (tasks & TASK_LOAD && !b.text) {
        LOCK(&self->lock);
        source_request_locked(self, source, TASK_LIST, false);
    }
    b.stale = tasks & TASK_REVIEW && verdicts_are_stale(self, source);
    b.models = models_get(self->models);
    g_autoptr(GError) error = NULL;
    Need need = choose_text(&b);
    if (need == NEED_DATE && b.save)
        save_text(&b);
    if (need == NEED_BUILD && !build(&b, &error))
        give_up(self, source, error);
    else if (need != NEED_NOTHING)
        install(&b);
}

/* For `mcp list` in another process. */
static void record_state(Ingest *self, Source *source) {
    g_auto(BackendHealth) health = backends_health(self->backends, source->spec, source->user);
    bool failing = health.state == BACKEND_DOWN || health.state == BACKEND_SIGN_IN;
    {
        LOCK(&self->lock);
        if (!failing || !health.error) {
            g_free(health.error);
            health.error = g_strdup(source->error);
        }
        failing |= source->error && !source->listing;
    }
    StoredStatus status = {.state = !failing                          ? "ready"
                                    : health.state == BACKEND_SIGN_IN ? "sign_in"
                                                                      : "down",
                           .error = health.error,
                           .stderr_tail = health.error ? health.stderr_tail : NULL,
                           .updated_at = g_get_real_time()};
    g_autofree char *summary = g_strjoin("\n", status.state, status.error, status.stderr_tail, NULL);
    char hash[HASH_SIZE];
    hash_text(summary, hash);
    BackendKey key = source_key(source);
    g_autoptr(GError) error = NULL;
    if (!g_str_equal(hash, source->recorded) && listing_status_put(self->store, &key, &status, &error))
        g_strlcpy(source->recorded, hash, HASH_SIZE);
    LOCK(&self->lock);
    source->unrecorded = error && !g_error_matches(error, STORE_ERROR, STORE_ERROR_NOT_FOUND);
    if (source->unrecorded)
        self->failed_chores |= CHORE_UNSAVED;
}

void indexer_run(void *job, void *data) {
    Ingest *self = data;
    g_autoptr(Source) source = job;
    guint tasks;
    {
        LOCK(&self->lock);
        tasks = source->tasks;
        source->tasks &= ~INDEXER_TASKS;
    }
    if (tasks & (TASK_LOAD | TASK_INDEX | TASK_REVIEW) && !cancel_requested(&source->removed))
        update(self, source, tasks);
    if (tasks & TASK_RECORD && !cancel_requested(&source->removed))
        record_state(self, source);

    LOCK(&self->lock);
    if (tasks & TASK_RECORD && source->awaited && source->error && !source->fresh) {
        source->awaited = false;
        publish_soon_locked(self);
    }
    source->with_indexer = false;
    source_request_locked(self, source, 0, false);
}
