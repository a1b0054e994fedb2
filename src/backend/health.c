/* Telling how a backend fares, and trying one that is down again. */
#include "backend/oauth/flow.h"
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

/* A user who has not signed in goes by whether the backend has asked that of the operator. */
static bool lacks_sign_in_locked(Backends *self, const ServerSpec *spec, const char *user) {
    BackendKey own = grant_key(spec, user);
    BackendKey operators = grant_key(spec, NULL);
    if (!own.user || !oauth_applies(spec) || keyring_has(self->keyring, &own))
        return false;
    const Slot *common = pool_find_locked(self, spec, NULL);
    return (common && common->state == BACKEND_SIGN_IN) || keyring_has(self->keyring, &operators);
}

/* One that is down stays so while it is being tried again. */
static BackendState state_locked(Backends *self, const ServerSpec *spec, const char *user) {
    const Slot *slot = witness_locked(self, spec, user);
    if (slot && slot->state != BACKEND_IDLE)
        return slot->state;
    return lacks_sign_in_locked(self, spec, user) ? BACKEND_SIGN_IN
           : slot && slot->starting               ? BACKEND_STARTING
                                                  : BACKEND_IDLE;
}

BackendState backends_state(Backends *self, const ServerSpec *spec, const char *user) {
    LOCK(&self->lock);
    return spec->problem ? BACKEND_DOWN : state_locked(self, spec, user);
}

BackendHealth backends_health(Backends *self, const ServerSpec *spec, const char *user) {
    if (spec->problem)
        return (BackendHealth){BACKEND_DOWN, g_strdup(spec->problem), NULL};
    LOCK(&self->lock);
    Slot *slot = witness_locked(self, spec, user);
    return (BackendHealth){state_locked(self, spec, user),
                           slot && slot->error ? g_strdup(slot->error->message) : NULL,
                           slot ? tail_text(slot->tail, spec, TAIL_BYTES) : NULL};
}

void backend_health_clear(BackendHealth *self) {
    g_clear_pointer(&self->error, g_free);
    g_clear_pointer(&self->stderr_tail, g_free);
}

static void retry(void *data) {
    g_autoptr(Slot) slot = data;
    g_auto(Discovery) discovery = {0};
    /* Not the slot's own Cancel: that is requested under the pool's lock, which our watches take. */
    if (backends_discover(slot->pool, slot->spec, slot->user, &slot->pool->stopping, &discovery, NULL))
        pool_announce(slot, BACKEND_TOOLS_CHANGED);
    LOCK(&slot->pool->lock);
    slot->retrying = false;
    if (slot->state == BACKEND_DOWN || slot->state == BACKEND_SIGN_IN) {
        slot->retry_pause = CLAMP(slot->retry_pause * 2, FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS);
        slot->next_retry = deadline_in(slot->retry_pause);
    }
}

/* A 401 to credentials that we hold may have been a passing fault. With none, there is nothing to try. */
static bool may_recover(const Slot *slot) {
    BackendKey key = grant_key(slot->spec, slot->user);
    if (slot->state == BACKEND_SIGN_IN)
        return slot->spec->headers[0] || keyring_has(slot->pool->keyring, &key);
    return slot->state == BACKEND_DOWN;
}

void backends_retry(Backends *self, const ServerSpec *spec, const char *user) {
    LOCK(&self->lock);
    Slot *slot = witness_locked(self, spec, user);
    if (!slot || !may_recover(slot) || slot->starting || slot->retrying || !deadline_passed(slot->next_retry))
        return;
    slot->retrying = tasks_start(&self->tasks, retry, slot, NULL);
    slot->refs += slot->retrying;
}
