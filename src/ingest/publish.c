#include "ingest/publish.h"

#include "base/log.h"

/* A snapshot costs time in proportion to the number of backends. Pausing for this many times as long keeps
 * a first index linear, while a lone change still appears at once. */
#define PAUSE_FACTOR 50

static Server *current_server(Ingest *self, TrackedBackend *tracked) {
    bool pending = tracked_is_pending_locked(self, tracked);
    const Server *last = tracked->server;
    if (!last || last->listing != tracked->listing || last->pending != pending ||
        self->catalog->config != self->config) {
        Server *next = server_new(tracked->spec, tracked->user, tracked->listing, pending, self->config);
        for (char **text = next->unmatched; *text; text++)
            if (!last || !list_has(last->unmatched, *text))
                log_warn("%s", *text);
        g_clear_pointer(&tracked->server, server_unref);
        tracked->server = next;
    }
    return server_ref(tracked->server);
}

void publish_now_locked(Ingest *self) {
    gint64 began = g_get_monotonic_time();
    GPtrArray *servers = g_ptr_array_new_full(self->all_backends->len, (GDestroyNotify)server_unref);
    for (TrackedIter it = {.ingest = self}; tracked_next_locked(&it);) {
        /* A user's Server replaces everyone's, so it appears only when it has more to say. */
        if (it.tracked == it.shared || it.tracked->listing || (it.tracked->awaited && !it.shared->listing))
            g_ptr_array_add(servers, current_server(self, it.tracked));
        else
            g_clear_pointer(&it.tracked->server, server_unref);
    }
    g_clear_pointer(&self->catalog, catalog_unref);
    self->catalog =
        catalog_new(self->config, servers,
                    self->analysis_thread ? analysis_thread_similarity(self->analysis_thread, servers)
                                          : analysis_similarity(self->readonly_analysis, servers));
    if (self->analysis_thread && self->started)
        analysis_thread_offer(self->analysis_thread, self->catalog);
    self->dirty = false;
    gint64 now = g_get_monotonic_time();
    self->next_publication = now + MIN(PAUSE_FACTOR * (now - began), G_USEC_PER_SEC / 5);
    pthread_cond_broadcast(&self->published);
}
