/* The table of slots: which exist, whose they are, and when they go. */
#include "backend/pool.h"

#include "backend/oauth/flow.h"

#define SWEEP_SECONDS 1

/* Two entries with one definition are two backends, but an edit that leaves the definition alone restarts
 * nothing. */
static char *key_for(const ServerSpec *spec, const char *user) {
    return g_strconcat(spec->definition, spec->id, user && !spec->shared ? "/" : NULL, user, NULL);
}

static void drop_slot(void *data) {
    Slot *slot = data;
    cancel_request(&slot->removed);
    slot_retire_locked(slot);
    slot_unref_locked(slot);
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
    g_autoptr(GPtrArray) changed = g_ptr_array_new_with_free_func((GDestroyNotify)slot_unref);
    pthread_mutex_lock(&self->lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->slots);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        Slot *slot = value;
        if (!g_str_equal(slot->spec->definition, key->definition) || g_strcmp0(slot->user, key->user) != 0)
            continue;
        slot_reset_locked(slot);
        slot->refs++;
        g_ptr_array_add(changed, slot);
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
                       TASKS_INIT,
                       TURNS_INIT,
                       CANCEL_INIT,
                       PTHREAD_MUTEX_INITIALIZER,
                       .declared =
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)spec_unref),
                       .slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, drop_slot),
                       .listener_lock = PTHREAD_MUTEX_INITIALIZER,
                       .keyring = keyring_new(store, on_sign_in_changed, self)};
    read_settings(self, config);
    return self;
}

static void drop_all(Backends *self) {
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func((GDestroyNotify)link_release);
    pthread_mutex_lock(&self->lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->slots);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value); g_hash_table_iter_remove(&iter)) {
        Link *link = ((Slot *)value)->link;
        if (link) {
            link->holders++;
            g_ptr_array_add(links, link);
        }
    }
    pthread_mutex_unlock(&self->lock);
    for (guint i = 0; i < links->len; i++)
        mailbox_close(((Link *)links->pdata[i])->session->setup.mailbox, "Switchboard is stopping");
}

void backends_free(Backends *self) {
    cancel_request(&self->stopping);
    drop_all(self);
    keyring_stop(self->keyring);
    tasks_wait(&self->tasks, NO_DEADLINE);
    g_hash_table_unref(self->slots);
    g_hash_table_unref(self->declared);
    keyring_free(self->keyring);
    g_free(self->listen_url);
    g_free(self->public_url);
    g_free(self);
}

void backends_listen(Backends *self, BackendListener listener, void *data) {
    LOCK(&self->listener_lock);
    self->listener = listener;
    self->listener_data = data;
}

/* The slot's own spec may predate an edit, and listeners know only the current one. */
static ServerSpec *current_spec(const Slot *slot) {
    g_autofree char *backend = key_for(slot->spec, NULL);
    LOCK(&slot->pool->lock);
    const ServerSpec *spec = g_hash_table_lookup(slot->pool->declared, backend);
    return spec ? spec_ref(spec) : NULL;
}

void pool_announce(Slot *slot, BackendEvent event) {
    Backends *self = slot->pool;
    g_autoptr(ServerSpec) spec = current_spec(slot);
    LOCK(&self->listener_lock);
    if (spec && self->listener && !cancel_requested(&slot->removed))
        self->listener(event, spec, slot->user, self->listener_data);
}

/* An edit that leaves the definition alone, such as a longer `startSeconds`, applies once it is not
 * connected. */
static gboolean is_outdated(void *key G_GNUC_UNUSED, void *value, void *declared) {
    const Slot *slot = value;
    g_autofree char *backend = key_for(slot->spec, NULL);
    const ServerSpec *spec = g_hash_table_lookup(declared, backend);
    if (!spec || (spec->shared && slot->user))
        return true;
    return !g_str_equal(spec->fingerprint, slot->spec->fingerprint) && slot->refs == 1;
}

void backends_configure(Backends *self, const Config *config, const GPtrArray *specs) {
    for (guint i = 0; i < specs->len; i++)
        if (oauth_applies(specs->pdata[i]) && !cancel_requested(&self->stopping))
            keyring_start(self->keyring);
    LOCK(&self->lock);
    read_settings(self, config);
    g_hash_table_remove_all(self->declared);
    for (guint i = 0; i < specs->len; i++)
        if (!((const ServerSpec *)specs->pdata[i])->disabled)
            g_hash_table_insert(self->declared, key_for(specs->pdata[i], NULL), spec_ref(specs->pdata[i]));
    g_hash_table_foreach_remove(self->slots, is_outdated, self->declared);
}

static gboolean is_idle(void *key G_GNUC_UNUSED, void *value, void *since) {
    const Slot *slot = value;
    bool unused = slot->refs == 1 + (slot->link != NULL) && (!slot->link || slot->link->holders == 1);
    return slot->user && unused && slot->last_used < *(Deadline *)since;
}

/* Closes users' own connections once they are idle. */
static void sweep(void *data) {
    Backends *self = data;
    for (double pause = 0; cancel_sleep(&self->stopping, deadline_in(pause));) {
        LOCK(&self->lock);
        Deadline since = deadline_in(-self->user_idle_seconds);
        g_hash_table_foreach_remove(self->slots, is_idle, &since);
        pause = MIN(self->user_idle_seconds / 2, SWEEP_SECONDS);
    }
}

bool pool_admits_process(Backends *self, GError **error) {
    int running = 0;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->slots);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        const Slot *slot = value;
        running += slot->user && slot->spec->argv && (slot->link || slot->starting);
    }
    return running < self->max_user_processes || fail(error, SB_ERROR_UNAVAILABLE,
                                                      "users already have %d backend processes, the limit "
                                                      "(max_user_processes); try again when one is idle",
                                                      running);
}

Slot *pool_find_locked(Backends *self, const ServerSpec *spec, const char *user) {
    g_autofree char *key = key_for(spec, user);
    return g_hash_table_lookup(self->slots, key);
}

Slot *pool_slot(Backends *self, const ServerSpec *spec, const char *user, GError **error) {
    if (spec->problem) {
        fail(error, SB_ERROR_UNAVAILABLE, "%s", spec->problem);
        return NULL;
    }
    LOCK(&self->lock);
    Slot *slot = pool_find_locked(self, spec, user);
    if (!slot) {
        g_autofree char *backend = key_for(spec, NULL);
        if (cancel_requested(&self->stopping) || !g_hash_table_contains(self->declared, backend)) {
            fail(error, SB_ERROR_UNAVAILABLE, "it has been removed or stopped");
            return NULL;
        }
        slot = slot_new(self, spec, spec->shared ? NULL : user);
        g_hash_table_insert(self->slots, key_for(spec, user), slot);
        if (slot->user && !self->sweeping)
            self->sweeping = tasks_start(&self->tasks, sweep, self, NULL);
    }
    slot->refs++;
    return slot;
}
