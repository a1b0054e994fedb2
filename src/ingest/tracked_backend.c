#include "ingest/pipeline.h"

Source *source_new(const ServerSpec *spec, const char *user) {
    Source *self = g_new(Source, 1);
    *self = (Source){.refs = 1,
                     .spec = spec_ref(spec),
                     .user = g_strdup(user),
                     .removed = CANCEL_INIT,
                     .personal = user ? NULL : g_ptr_array_new_with_free_func((GDestroyNotify)source_unref),
                     .due = NO_DEADLINE};
    return self;
}

Source *source_ref(Source *self) {
    ref_take(&self->refs);
    return self;
}

void source_unref(Source *self) {
    if (!ref_drop(&self->refs))
        return;
    g_clear_pointer(&self->personal, g_ptr_array_unref);
    g_clear_pointer(&self->fresh, stored_listing_free);
    g_clear_pointer(&self->listing, listing_unref);
    g_clear_pointer(&self->server, server_unref);
    spec_unref(self->spec);
    g_free(self->user);
    g_free(self->era);
    g_free(self->error);
    g_free(self);
}

BackendKey source_key(const Source *self) {
    return (BackendKey){self->spec->definition, self->user, self->spec->registration};
}

bool source_serves_user(const Ingest *ingest, const char *user) {
    return !user || !ingest->only || g_strcmp0(ingest->only->user, user) == 0;
}

Source *source_for_user_locked(Source *shared, const char *user) {
    if (!user)
        return shared;
    for (guint i = 0; i < shared->personal->len; i++) {
        Source *personal = shared->personal->pdata[i];
        if (g_str_equal(personal->user, user))
            return personal;
    }
    Source *personal = source_new(shared->spec, user);
    g_ptr_array_add(shared->personal, personal);
    return personal;
}

void source_drop_user_locked(Source *shared, Source *personal) {
    /* No waking, which would call into Backends under our lock: a listing under way ends by itself. */
    atomic_store(&personal->removed.requested, true);
    g_ptr_array_remove(shared->personal, personal);
}

void source_request_locked(Ingest *ingest, Source *self, guint tasks, bool urgent) {
    if (self->spec->disabled || ingest->stopping || cancel_requested(&self->removed))
        return;
    self->tasks |= tasks;
    if (!ingest->started)
        return;
    if (self->tasks & LISTER_TASKS && !self->with_lister) {
        self->with_lister = true;
        crew_push(ingest->listers, source_ref(self), urgent);
    }
    if (self->tasks & INDEXER_TASKS && !self->with_indexer) {
        self->with_indexer = true;
        crew_push(ingest->indexers, source_ref(self), urgent);
    }
}

bool source_next_locked(SourceIter *iter) {
    if (iter->shared && iter->user_place < iter->shared->personal->len) {
        iter->source = iter->shared->personal->pdata[iter->user_place++];
        return true;
    }
    if (iter->place == iter->ingest->sources->len)
        return false;
    iter->source = iter->shared = iter->ingest->sources->pdata[iter->place++];
    iter->user_place = 0;
    return true;
}
