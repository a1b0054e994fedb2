/* The table of entries: which exist, whose they are, and when they go. */
#include "backend/pool.h"

#include "backend/oauth/flow.h"

#define SWEEP_SECONDS 1

/* Two entries with one definition are two backends, but an edit that leaves the definition alone restarts
 * nothing. */
static char *key_for(const ServerSpec *spec, const char *user) {
    return g_strconcat(spec->definition, spec->id, user && !spec->shared ? "/" : NULL, user, NULL);
}

static void drop_entry(void *data) {
    PoolEntry *entry = data;
    cancel_request(&entry->removed);
    pool_entry_retire_locked(entry);
    pool_entry_unref_locked(entry);
}

static void read_settings(Backends *self, const Config *config) {
    self->max_user_processes = config->settings.max_user_processes;
    self->user_idle_seconds = config->settings.user_idle_seconds;
    g_free(self->public_url);
    self->public_url = g_strdup(config->settings.public_url);
}

/* A session belongs to whoever was signed in when it was opened. */
static void on_sign_in_changed(const BackendKey *key, void *data) {
    Backends *self = data;
    g_autoptr(GPtrArray) changed = g_ptr_array_new_with_free_func((GDestroyNotify)pool_entry_unref);
    pthread_mutex_lock(&self->lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->entries);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        PoolEntry *entry = value;
        if (!g_str_equal(entry->spec->definition, key->definition) || g_strcmp0(entry->user, key->user) != 0)
            continue;
        pool_entry_reset_locked(entry);
        entry->refs++;
        g_ptr_array_add(changed, entry);
    }
    pthread_mutex_unlock(&self->lock);
    for (guint i = 0; i < changed->len; i++) {
        pool_announce(changed->pdata[i], BACKEND_STATE_CHANGED);
        pool_announce(changed->pdata[i], BACKEND_TOOLS_CHANGED);
    }
}

Backends *backends_new(Store *store, const Config *config) {
    Backends *self = g_new(Backends, 1);
    *self = (Backends){store,
                       thread_pool_new(UNLIMITED_THREADS),
                       START_LIMITER_INIT,
                       CANCEL_INIT,
                       PTHREAD_MUTEX_INITIALIZER,
                       .declared =
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)spec_unref),
                       .entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, drop_entry),
                       .listener_lock = PTHREAD_MUTEX_INITIALIZER,
                       .grants = grant_cache_new(store, on_sign_in_changed, self)};
    read_settings(self, config);
    return self;
}

static void drop_all(Backends *self) {
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func((GDestroyNotify)session_ref_release);
    pthread_mutex_lock(&self->lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->entries);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value); g_hash_table_iter_remove(&iter)) {
        SessionRef *connection = ((PoolEntry *)value)->connection;
        if (connection) {
            connection->holders++;
            g_ptr_array_add(links, connection);
        }
    }
    pthread_mutex_unlock(&self->lock);
    for (guint i = 0; i < links->len; i++)
        pending_calls_close(((SessionRef *)links->pdata[i])->session->setup.pending,
                            "Switchboard is stopping");
}

void backends_free(Backends *self) {
    cancel_request(&self->stopping);
    drop_all(self);
    grant_cache_stop(self->grants);
    thread_pool_free(self->threads);
    g_hash_table_unref(self->entries);
    g_hash_table_unref(self->declared);
    grant_cache_free(self->grants);
    g_free(self->listen_url);
    g_free(self->public_url);
    g_free(self);
}

void backends_listen(Backends *self, BackendListener listener, void *data) {
    LOCK(&self->listener_lock);
    self->listener = listener;
    self->listener_data = data;
}

/* The entry's own spec may predate an edit, and listeners know only the current one. */
static ServerSpec *current_spec(const PoolEntry *entry) {
    g_autofree char *backend = key_for(entry->spec, NULL);
    LOCK(&entry->pool->lock);
    const ServerSpec *spec = g_hash_table_lookup(entry->pool->declared, backend);
    return spec ? spec_ref(spec) : NULL;
}

void pool_announce(PoolEntry *entry, BackendEvent event) {
    Backends *self = entry->pool;
    g_autoptr(ServerSpec) spec = current_spec(entry);
    LOCK(&self->listener_lock);
    if (spec && self->listener && !cancel_requested(&entry->removed))
        self->listener(event, spec, entry->user, self->listener_data);
}

/* An edit that leaves the definition alone, such as a longer `startSeconds`, applies once it is not
 * connected. */
static gboolean is_outdated(void *key G_GNUC_UNUSED, void *value, void *declared) {
    const PoolEntry *entry = value;
    g_autofree char *backend = key_for(entry->spec, NULL);
    const ServerSpec *spec = g_hash_table_lookup(declared, backend);
    if (!spec || (spec->shared && entry->user))
        return true;
    return !g_str_equal(spec->fingerprint, entry->spec->fingerprint) && entry->refs == 1;
}

void backends_configure(Backends *self, const Config *config, const GPtrArray *specs) {
    for (guint i = 0; i < specs->len; i++)
        if (oauth_applies(specs->pdata[i]) && !cancel_requested(&self->stopping))
            grant_cache_start(self->grants);
    LOCK(&self->lock);
    read_settings(self, config);
    g_hash_table_remove_all(self->declared);
    for (guint i = 0; i < specs->len; i++)
        if (!((const ServerSpec *)specs->pdata[i])->disabled)
            g_hash_table_insert(self->declared, key_for(specs->pdata[i], NULL), spec_ref(specs->pdata[i]));
    g_hash_table_foreach_remove(self->entries, is_outdated, self->declared);
}

static gboolean is_idle(void *key G_GNUC_UNUSED, void *value, void *since) {
    const PoolEntry *entry = value;
    bool unused = entry->refs == 1 + (entry->connection != NULL) &&
                  (!entry->connection || entry->connection->holders == 1);
    return entry->user && unused && entry->last_used < *(Deadline *)since;
}

/* Closes users' own connections once they are idle. */
static void sweep(void *data) {
    Backends *self = data;
    for (double pause = 0; cancel_sleep(&self->stopping, deadline_in(pause));) {
        LOCK(&self->lock);
        Deadline since = deadline_in(-self->user_idle_seconds);
        g_hash_table_foreach_remove(self->entries, is_idle, &since);
        pause = MIN(self->user_idle_seconds / 2, SWEEP_SECONDS);
    }
}

bool pool_admits_process(Backends *self, GError **error) {
    int running = 0;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->entries);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        const PoolEntry *entry = value;
        running += entry->user && entry->spec->argv && (entry->connection || entry->starting);
    }
    return running < self->max_user_processes || fail(error, SB_ERROR_UNAVAILABLE,
                                                      "users already have %d backend processes, the limit "
                                                      "(max_user_processes); try again when one is idle",
                                                      running);
}

PoolEntry *pool_find_locked(Backends *self, const ServerSpec *spec, const char *user) {
    g_autofree char *key = key_for(spec, user);
    return g_hash_table_lookup(self->entries, key);
}

PoolEntry *pool_entry(Backends *self, const ServerSpec *spec, const char *user, GError **error) {
    if (spec->problem) {
        fail(error, SB_ERROR_UNAVAILABLE, "%s", spec->problem);
        return NULL;
    }
    LOCK(&self->lock);
    PoolEntry *entry = pool_find_locked(self, spec, user);
    if (!entry) {
        g_autofree char *backend = key_for(spec, NULL);
        if (cancel_requested(&self->stopping) || !g_hash_table_contains(self->declared, backend)) {
            fail(error, SB_ERROR_UNAVAILABLE, "it has been removed or stopped");
            return NULL;
        }
        entry = pool_entry_new(self, spec, spec->shared ? NULL : user);
        g_hash_table_insert(self->entries, key_for(spec, user), entry);
        if (entry->user && !self->sweeping)
            self->sweeping = thread_pool_push(self->threads, sweep, self, NULL);
    }
    entry->refs++;
    return entry;
}
