/* Turns the Sources into the next snapshot. */
#include "ingest/pipeline.h"

/* A snapshot costs time in proportion to the number of backends. Pausing for this many times as long keeps
 * a first index linear, while a lone change still appears at once. */
#define PAUSE_FACTOR 50

bool source_is_pending_locked(const Ingest *ingest, const Source *self) {
    if (!self->listing)
        return self->awaited;
    return !self->embedded && !self->embedding_failed && ingest->models_state != MODELS_FAILED;
}

static Server *current_server(Ingest *self, Source *source) {
    bool pending = source_is_pending_locked(self, source);
    const Server *last = source->server;
    if (!last || last->listing != source->listing || last->pending != pending ||
        self->catalog->config != self->config) {
        g_clear_pointer(&source->server, server_unref);
        source->server = server_new(source->spec, source->user, source->listing, pending, self->config);
    }
    return server_ref(source->server);
}

void publish_now_locked(Ingest *self) {
    gint64 began = g_get_monotonic_time();
    GPtrArray *servers = g_ptr_array_new_full(self->sources->len, (GDestroyNotify)server_unref);
    for (SourceIter it = {.ingest = self}; source_next_locked(&it);) {
        /* A user's Server replaces everyone's, so it appears only when it has more to say. */
        if (it.source == it.shared || it.source->listing || (it.source->awaited && !it.shared->listing))
            g_ptr_array_add(servers, current_server(self, it.source));
        else
            g_clear_pointer(&it.source->server, server_unref);
    }
    g_clear_pointer(&self->catalog, catalog_unref);
    self->catalog = catalog_new(self->config, servers,
                                self->reviewer ? reviewer_kinship(self->reviewer, servers)
                                               : survey_kinship(self->glance, servers));
    if (self->reviewer && self->started)
        reviewer_offer(self->reviewer, self->catalog);
    self->dirty = false;
    gint64 now = g_get_monotonic_time();
    self->next_publication = now + MIN(PAUSE_FACTOR * (now - began), G_USEC_PER_SEC / 5);
    pthread_cond_broadcast(&self->published);
}

void publish_soon_locked(Ingest *self) {
    self->dirty = true;
    pthread_cond_signal(&self->tick);
}

void publish_soon(void *data) {
    Ingest *self = data;
    LOCK(&self->lock);
    publish_soon_locked(self);
}
