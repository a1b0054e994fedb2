/* Telling how a backend fares, and trying one that is down again. */
#include "backend/oauth/accounts.h"
#include "backend/pool.h"
#include "base/backoff.h"

#define TAIL_BYTES 4096
#define RETRY_BACKOFF ((Backoff){1, 60})

/* A user who has not tried a backend goes by whether it is down for everyone. */
static PoolEntry *witness_locked(Backends *self, const ServerSpec *spec, const char *user) {
    PoolEntry *own = pool_find_locked(self, spec, user);
    if (!user || (own && own->state != BACKEND_IDLE))
        return own;
    PoolEntry *common = pool_find_locked(self, spec, NULL);
    return common && common->state == BACKEND_DOWN ? common : own;
}

/* A user who has not signed in goes by whether the backend has asked that of the operator. */
static bool lacks_sign_in_locked(Backends *self, const ServerSpec *spec, const char *user) {
    if (!grant_key(spec, user).user || !oauth_applies(spec) ||
        account_is_signed_in(self->core.sign_ins, spec, user))
        return false;
    const PoolEntry *common = pool_find_locked(self, spec, NULL);
    return (common && common->state == BACKEND_SIGN_IN) ||
           account_is_signed_in(self->core.sign_ins, spec, NULL);
}

/* One that is down stays so while it is being tried again. */
static BackendState state_locked(Backends *self, const ServerSpec *spec, const char *user) {
    const PoolEntry *entry = witness_locked(self, spec, user);
    if (entry && entry->state != BACKEND_IDLE)
        return entry->state;
    return lacks_sign_in_locked(self, spec, user) ? BACKEND_SIGN_IN
           : entry && entry->starting             ? BACKEND_STARTING
                                                  : BACKEND_IDLE;
}

BackendState backends_state(Backends *self, const ServerSpec *spec, const char *user) {
    LOCK(&self->core.lock);
    return spec->problem ? BACKEND_DOWN : state_locked(self, spec, user);
}

static BackendHealth describe_locked(const PoolEntry *entry, const ServerSpec *spec, BackendState state) {
    if (spec->problem)
        return (BackendHealth){BACKEND_DOWN, g_strdup(spec->problem), NULL, g_get_real_time()};
    if (!entry)
        return (BackendHealth){.state = state};
    return (BackendHealth){state, entry->error ? g_strdup(entry->error->message) : NULL,
                           stderr_tail_text(entry->tail, spec, TAIL_BYTES), entry->seen_at};
}

BackendHealth backends_health(Backends *self, const ServerSpec *spec, const char *user) {
    LOCK(&self->core.lock);
    return describe_locked(witness_locked(self, spec, user), spec, state_locked(self, spec, user));
}

BackendHealth backends_last_seen(Backends *self, const ServerSpec *spec, const char *user) {
    LOCK(&self->core.lock);
    const PoolEntry *own = pool_find_locked(self, spec, user);
    BackendHealth health = describe_locked(own, spec, own ? own->state : BACKEND_IDLE);
    if (health.seen_at || !lacks_sign_in_locked(self, spec, user))
        return health;
    health.state = BACKEND_SIGN_IN;
    health.seen_at = g_get_real_time();
    return health;
}

void backend_health_clear(BackendHealth *self) {
    g_clear_pointer(&self->error, g_free);
    g_clear_pointer(&self->stderr_tail, g_free);
}

static void retry(void *data) {
    g_autoptr(PoolEntry) entry = data;
    g_auto(ToolList) listed = {0};
    if (backends_list_tools(pool_of(entry), entry->spec, entry->user, &entry->removed, &listed, NULL))
        entry->core->announce(entry, BACKEND_TOOLS_CHANGED);
    LOCK(&entry->core->lock);
    entry->retrying = false;
    if (entry->state == BACKEND_DOWN || entry->state == BACKEND_SIGN_IN)
        entry->next_retry = deadline_in(backoff_seconds(RETRY_BACKOFF, entry->retries++));
}

/* A 401 to credentials that we hold may have been a passing fault. With none, there is nothing to try. */
static bool may_recover(const PoolEntry *entry) {
    if (entry->state == BACKEND_SIGN_IN)
        return entry->spec->headers[0] ||
               account_is_signed_in(entry->core->sign_ins, entry->spec, entry->user);
    return entry->state == BACKEND_DOWN;
}

void backends_retry(Backends *self, const ServerSpec *spec, const char *user) {
    LOCK(&self->core.lock);
    PoolEntry *entry = witness_locked(self, spec, user);
    if (!entry || !may_recover(entry) || entry->starting || entry->retrying ||
        !deadline_passed(entry->next_retry))
        return;
    entry->retrying = thread_pool_push(self->core.threads, retry, entry, NULL);
    entry->refs += entry->retrying;
}
