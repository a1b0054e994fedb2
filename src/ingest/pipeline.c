#include "ingest/pipeline.h"

TrackedBackend *tracked_new(Ingest *ingest, const ServerSpec *spec, const char *user) {
    TrackedBackend *self = g_new(TrackedBackend, 1);
    *self = (TrackedBackend){.refs = 1,
                             .ingest = ingest,
                             .spec = spec_ref(spec),
                             .user = g_strdup(user),
                             .removed = CANCEL_INIT,
                             .personal =
                                 user ? NULL : g_ptr_array_new_with_free_func((GDestroyNotify)tracked_unref),
                             .due = NO_DEADLINE};
    return self;
}

TrackedBackend *tracked_ref(TrackedBackend *self) {
    ref_take(&self->refs);
    return self;
}

void tracked_unref(TrackedBackend *self) {
    if (!ref_drop(&self->refs))
        return;
    g_clear_pointer(&self->personal, g_ptr_array_unref);
    g_clear_pointer(&self->callers, g_hash_table_unref);
    g_clear_pointer(&self->unrecorded_users, g_hash_table_unref);
    g_clear_pointer(&self->fresh, stored_listing_free);
    g_clear_pointer(&self->listing, listing_unref);
    g_clear_pointer(&self->server, server_unref);
    spec_unref(self->spec);
    g_free(self->user);
    g_free(self->era);
    g_free(self->error);
    g_free(self);
}

BackendKey tracked_key(const TrackedBackend *self) {
    return (BackendKey){self->spec->definition, self->user, self->spec->registration};
}

bool tracked_serves_user(const Ingest *ingest, const char *user) {
    return !user || !ingest->only || g_strcmp0(ingest->only->user, user) == 0;
}

TrackedBackend *tracked_for_user_locked(TrackedBackend *shared, const char *user) {
    if (!user)
        return shared;
    for (guint i = 0; i < shared->personal->len; i++) {
        TrackedBackend *personal = shared->personal->pdata[i];
        if (g_str_equal(personal->user, user))
            return personal;
    }
    TrackedBackend *personal = tracked_new(shared->ingest, shared->spec, user);
    g_ptr_array_add(shared->personal, personal);
    return personal;
}

void tracked_drop_user_locked(Ingest *ingest, TrackedBackend *shared, TrackedBackend *personal) {
    /* Waking its lister would call into Backends under our lock, so the scheduler does that. */
    cancel_mark(&personal->removed);
    g_ptr_array_add(ingest->dropped, tracked_ref(personal));
    pthread_cond_signal(&ingest->tick);
    g_ptr_array_remove(shared->personal, personal);
}

void tracked_wake_dropped(Ingest *ingest) {
    g_autoptr(GPtrArray) dropped = g_ptr_array_new_with_free_func((GDestroyNotify)tracked_unref);
    {
        LOCK(&ingest->lock);
        while (ingest->dropped->len)
            g_ptr_array_add(dropped, g_ptr_array_steal_index_fast(ingest->dropped, 0));
    }
    for (guint i = 0; i < dropped->len; i++)
        cancel_request(&((TrackedBackend *)dropped->pdata[i])->removed);
}

/* With no thread to be had, its tasks stay set, and the scheduler asks again. */
static bool hand_over_locked(Ingest *ingest, TrackedBackend *self, Workers stage, bool urgent) {
    if (!(urgent ? thread_pool_push_urgent : thread_pool_push)(stage.threads, stage.run, tracked_ref(self),
                                                               NULL)) {
        tracked_unref(self);
        ingest->short_of_threads = true;
        return false;
    }
    return true;
}

void tracked_request_locked(Ingest *ingest, TrackedBackend *self, guint tasks, bool urgent) {
    if (self->spec->disabled || ingest->stopping || cancel_requested(&self->removed))
        return;
    self->tasks |= tasks;
    if (!ingest->started)
        return;
    if (self->tasks & LISTER_TASKS && !self->with_lister)
        self->with_lister = hand_over_locked(ingest, self, ingest->listers, urgent);
    if (self->tasks & INDEXER_TASKS && !self->with_indexer)
        self->with_indexer = hand_over_locked(ingest, self, ingest->indexers, urgent);
}

void tracked_record_locked(Ingest *ingest, TrackedBackend *shared, const char *user) {
    if (user && !shared->unrecorded_users)
        shared->unrecorded_users = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (user)
        g_hash_table_add(shared->unrecorded_users, g_strdup(user));
    tracked_request_locked(ingest, shared, TASK_RECORD, false);
}

bool tracked_next_locked(TrackedIter *iter) {
    if (iter->shared && iter->user_place < iter->shared->personal->len) {
        iter->tracked = iter->shared->personal->pdata[iter->user_place++];
        return true;
    }
    if (iter->place == iter->ingest->all_backends->len)
        return false;
    iter->tracked = iter->shared = iter->ingest->all_backends->pdata[iter->place++];
    iter->user_place = 0;
    return true;
}

char *tracked_name(const ServerSpec *spec) {
    return g_strconcat(spec->definition, spec->id, NULL);
}

TrackedBackend *tracked_find_locked(const Ingest *ingest, const ServerSpec *spec) {
    g_autofree char *name = tracked_name(spec);
    return g_hash_table_lookup(ingest->by_backend, name);
}

bool tracked_is_pending_locked(const Ingest *ingest, const TrackedBackend *self) {
    if (!self->listing)
        return self->awaited;
    return !self->embedded && !self->embedding_failed && ingest->models_state != MODELS_FAILED;
}

void request_sync_locked(Ingest *self, guint jobs) {
    if (!self->live || !self->started || self->stopping)
        return;
    if (!jobs || self->sync_jobs || thread_pool_push(self->syncer.threads, self->syncer.run, self, NULL))
        self->sync_jobs |= jobs;
    else
        self->failed_sync_jobs |= jobs;
}

void request_publication_locked(Ingest *self) {
    self->dirty = true;
    pthread_cond_signal(&self->tick);
}

PendingRegistration *pending_registration_ref(PendingRegistration *self) {
    ref_take(&self->refs);
    return self;
}

void pending_registration_unref(PendingRegistration *self) {
    if (!ref_drop(&self->refs))
        return;
    spec_unref(self->spec);
    g_free(self->error);
    g_free(self);
}

Catalog *current_catalog(Ingest *self) {
    LOCK(&self->lock);
    return catalog_ref(self->catalog);
}
