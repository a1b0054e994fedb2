/* Telling how a backend fares, and trying one that is down again. */
#include "backend/pool.h"

#define TAIL_BYTES 4096
#define FIRST_PAUSE_SECONDS 1
#define MAX_PAUSE_SECONDS 60

/* A user who has not tried a backend goes by whether it is down for everyone. */
static Slot *witness_locked(Backends *self, const ServerSpec *spec, const char *user) {
    Slot *own = pool_find_locked(self, spec, user);
    if (!user || (own && own->state != BACKEND_IDLE))
        return own;
    Slot *common = pool_find_locked(self, spec, NULL);
    return common && common->state == BACKEND_DOWN ? common : own;
}

/* One that is down stays so while it is being tried again. */
static BackendState state_of(const Slot *slot) {
    return !slot                                           ? BACKEND_IDLE
           : slot->starting && slot->state == BACKEND_IDLE ? BACKEND_STARTING
                                                           : slot->state;
}

BackendState backends_state(Backends *self, const ServerSpec *spec, const char *user) {
    LOCK(&self->lock);
    return spec->problem ? BACKEND_DOWN : state_of(witness_locked(self, spec, user));
}

BackendHealth backends_health(Backends *self, const ServerSpec *spec, const char *user) {
    if (spec->problem)
        return (BackendHealth){BACKEND_DOWN, g_strdup(spec->problem), NULL};
    LOCK(&self->lock);
    Slot *slot = witness_locked(self, spec, user);
    return (BackendHealth){state_of(slot), slot && slot->error ? g_strdup(slot->error->message) : NULL,
                           slot ? tail_text(slot->tail, spec, TAIL_BYTES) : NULL};
}

void backend_health_clear(BackendHealth *self) {
    g_clear_pointer(&self->error, g_free);
    g_clear_pointer(&self->stderr_tail, g_free);
}

const char *backend_state_name(BackendState state) {
    return NAMES("idle", "starting", "up", "down", "needs sign-in")[state];
}

static void retry(void *data) {
    g_autoptr(Slot) slot = data;
    g_auto(Discovery) discovery = {0};
    /* Not the slot's own Cancel: that is requested under the pool's lock, which our watches take. */
    if (backends_discover(slot->pool, slot->spec, slot->user, &slot->pool->stopping, &discovery, NULL))
        pool_announce(slot, BACKEND_TOOLS_CHANGED);
    LOCK(&slot->pool->lock);
    slot->retrying = false;
    if (slot->state == BACKEND_DOWN) {
        slot->retry_pause = CLAMP(slot->retry_pause * 2, FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS);
        slot->next_retry = deadline_in(slot->retry_pause);
    }
}

void backends_retry(Backends *self, const ServerSpec *spec, const char *user) {
    LOCK(&self->lock);
    Slot *slot = witness_locked(self, spec, user);
    if (!slot || slot->state != BACKEND_DOWN || slot->starting || slot->retrying ||
        !deadline_passed(slot->next_retry))
        return;
    slot->retrying = tasks_start(&self->tasks, retry, slot, NULL);
    slot->refs += slot->retrying;
}
