#include "ingest/health.h"

#include "ingest/pipeline.h"

/* A backend that keeps faring the same costs the store one write in this time. */
#define RESTATE_AFTER G_TIME_SPAN_MINUTE

static const TrackedBackend *tracked_as_locked(const Ingest *self, const ServerSpec *spec, const char *user) {
    const TrackedBackend *shared = tracked_find_locked(self, spec);
    for (guint i = 0; shared && user && i < shared->personal->len; i++) {
        const TrackedBackend *personal = shared->personal->pdata[i];
        if (personal->listing && g_str_equal(personal->user, user))
            return personal;
    }
    return user ? NULL : shared;
}

StoredStatus *health_observe(Ingest *self, const ServerSpec *spec, const char *user) {
    g_auto(BackendHealth) health = backends_last_seen(self->backends, spec, user);
    bool failing = health.state == BACKEND_DOWN || health.state == BACKEND_SIGN_IN;
    if (!failing || !health.error) {
        /* A sound connection may still fail to give a listing. */
        LOCK(&self->lock);
        const TrackedBackend *tracked = tracked_as_locked(self, spec, user);
        g_clear_pointer(&health.error, g_free);
        if (tracked && tracked->error) {
            health.error = g_strdup(tracked->error);
            health.seen_at = MAX(health.seen_at, tracked->failed_at);
            failing |= !tracked->listing;
        }
    }
    if (!health.seen_at)
        return NULL;
    StoredStatus *seen = g_new(StoredStatus, 1);
    *seen = (StoredStatus){.state = g_strdup(!failing                          ? "ready"
                                             : health.state == BACKEND_SIGN_IN ? "sign_in"
                                                                               : "down"),
                           .error = g_strdup(health.error),
                           .stderr_tail = health.error ? g_strdup(health.stderr_tail) : NULL,
                           .updated_at = health.seen_at,
                           .user = g_strdup(user)};
    return seen;
}

/* `stored` is of StoredStatus. The same again is news once someone else has met with something different. */
static bool is_news(const StoredStatus *seen, const GPtrArray *stored) {
    const StoredStatus *last = stored_status_of(stored, seen->user);
    if (!last)
        return true;
    if (last->updated_at > seen->updated_at)
        return false;
    if (!g_str_equal(last->state, seen->state) || g_strcmp0(last->error, seen->error) != 0 ||
        g_strcmp0(last->stderr_tail, seen->stderr_tail) != 0)
        return true;
    for (guint i = 0; i < stored->len; i++) {
        const StoredStatus *other = stored->pdata[i];
        if (other->updated_at > last->updated_at && other->updated_at < seen->updated_at &&
            !g_str_equal(other->state, seen->state))
            return true;
    }
    return seen->updated_at - last->updated_at > RESTATE_AFTER;
}

bool health_record(Ingest *self, const ServerSpec *spec, const char *user, GError **error) {
    BackendKey key = {spec->definition, spec->shared ? NULL : user, spec->registration};
    g_autoptr(StoredStatus) seen = health_observe(self, spec, key.user);
    if (!seen)
        return true;
    g_autoptr(GPtrArray) stored = listing_statuses_get(self->store, &key, error);
    return stored && (!is_news(seen, stored) || listing_status_put(self->store, &key, seen, error));
}

void health_record_soon(Ingest *self, const ServerSpec *spec, const char *user) {
    LOCK(&self->lock);
    TrackedBackend *shared = tracked_find_locked(self, spec);
    if (shared)
        tracked_record_locked(self, shared, user);
}
