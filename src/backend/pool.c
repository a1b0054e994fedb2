#include "backend/pool.h"

#include "backend/oauth/accounts.h"
#include "base/plain_error.h"
#define UPKEEP_SECONDS 1
#define MAX_LISTING_PROCESSES 32 /* users' own, beside those that have a place */

Backends *pool_of(const PoolEntry *entry) {
    return (Backends *)entry->core;
}

/* Two entries with one definition are two backends, but an edit that leaves the definition alone restarts
 * nothing. */
static char *key_for(const ServerSpec *spec, const char *user) {
    return g_strconcat(spec->definition, spec->id, user && !spec->shared ? "/" : NULL, user, NULL);
}

/* The entry's own spec may predate an edit, and listeners know only the current one. */
static ServerSpec *current_spec(const PoolEntry *entry) {
    g_autofree char *backend = key_for(entry->spec, NULL);
    LOCK(&entry->core->lock);
    const ServerSpec *spec = g_hash_table_lookup(pool_of(entry)->declared, backend);
    return spec ? spec_ref(spec) : NULL;
}

static void announce(PoolEntry *entry, BackendEvent event) {
    Backends *self = pool_of(entry);
    g_autoptr(ServerSpec) spec = current_spec(entry);
    LOCK(&self->listener_lock);
    if (spec && self->listener && !cancel_requested(&entry->removed))
        self->listener(event, spec, entry->user, self->listener_data);
}

/* Takes an entry's reference from the table, and wakes what waits for it. */
static void finish_removal(void *data) {
    g_autoptr(PoolEntry) entry = data;
    cancel_request(&entry->removed);
}

typedef bool (*EntryTest)(Backends *self, const PoolEntry *entry);

static void remove_entries(Backends *self, EntryTest leaves) {
    /* Declared before the lock is taken, so it is freed after that is released. */
    g_autoptr(GPtrArray) removed = g_ptr_array_new_with_free_func(finish_removal);
    LOCK(&self->core.lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->entries);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        PoolEntry *entry = value;
        if (!leaves(self, entry))
            continue;
        cancel_mark(&entry->removed);
        pool_entry_retire_locked(entry);
        g_ptr_array_add(removed, entry);
        g_hash_table_iter_remove(&iter);
    }
}

/* At the cap, a host's call displaces the process that has been idle longest. A list displaces none, since a
 * process may hold a user's work; those started for lists end with them, and have a cap of their own. */
static bool admit_locked(PoolEntry *entry, bool serving, GError **error) {
    Backends *self = pool_of(entry);
    for (;;) {
        int placed = 0;
        int listing = 0;
        PoolEntry *idlest = NULL;
        GHashTableIter iter;
        g_hash_table_iter_init(&iter, self->entries);
        for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
            PoolEntry *other = value;
            bool runs = pool_entry_is_users_command(other) && (other->connection || other->starting);
            g_assert(runs || !other->has_place);
            placed += other->has_place;
            listing += runs && !other->has_place;
            if (other->has_place && other->connection && !other->callers &&
                (!idlest || other->last_used < idlest->last_used))
                idlest = other;
        }
        if (!serving)
            return listing < MAX_LISTING_PROCESSES ||
                   fail_plainly(error, SB_ERROR_UNAVAILABLE, "%d users' processes are being listed already",
                                listing);
        if (placed < self->max_user_processes)
            return true;
        if (!idlest)
            return fail_plainly(
                error, SB_ERROR_UNAVAILABLE,
                "all %d processes that users may have (max_user_processes) are busy; try again shortly",
                placed);
        idlest->connection->displaced = true;
        pool_entry_retire_locked(idlest);
    }
}

static void read_settings(Backends *self, const Config *config) {
    self->max_user_processes = config->settings.max_user_processes;
    g_strfreev(self->core.expose);
    self->core.expose = g_strdupv(config->settings.expose);
    self->user_idle_seconds = config->settings.user_idle_seconds;
    g_free(self->public_url);
    self->public_url = g_strdup(config->settings.public_url);
}

static bool may_use_account(const PoolEntry *entry, const Account *account) {
    return account->entry
               ? g_str_equal(account->entry, entry->spec->id)
               : !grant_cache_has(entry->core->sign_ins, &(Account){account->key, entry->spec->id});
}

/* A session belongs to whoever was signed in when it was opened. Entries with one definition share a stored
 * listing, which a sign-out removes, so those of them that stay signed in are listed again too. */
static void on_sign_in_changed(const Account *account, void *data) {
    Backends *self = data;
    const BackendKey *key = &account->key;
    g_autoptr(GPtrArray) changed = g_ptr_array_new_with_free_func((GDestroyNotify)pool_entry_unref);
    pthread_mutex_lock(&self->core.lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->entries);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        PoolEntry *entry = value;
        if (!g_str_equal(entry->spec->definition, key->definition) || g_strcmp0(entry->user, key->user) != 0)
            continue;
        if (may_use_account(entry, account))
            pool_entry_reset_locked(entry);
        else if (grant_cache_has(self->core.sign_ins, account) ||
                 !account_is_signed_in(self->core.sign_ins, entry->spec, entry->user))
            continue;
        entry->refs++;
        g_ptr_array_add(changed, entry);
    }
    pthread_mutex_unlock(&self->core.lock);
    for (guint i = 0; i < changed->len; i++) {
        announce(changed->pdata[i], BACKEND_STATE_CHANGED);
        announce(changed->pdata[i], BACKEND_TOOLS_CHANGED);
    }
}

Backends *backends_new(Store *store, const Config *config) {
    Backends *self = g_new(Backends, 1);
    *self = (Backends){.core = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                .threads = thread_pool_new(UNLIMITED_THREADS),
                                .sign_ins = grant_cache_new(store, on_sign_in_changed, self),
                                .store = store,
                                .admit_locked = admit_locked,
                                .announce = announce},
                       .store = store,
                       .limiter = START_LIMITER_INIT,
                       .stopping = CANCEL_INIT,
                       .declared =
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)spec_unref),
                       .entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .listener_lock = PTHREAD_MUTEX_INITIALIZER};
    read_settings(self, config);
    return self;
}

static bool always(Backends *self G_GNUC_UNUSED, const PoolEntry *entry G_GNUC_UNUSED) {
    return true;
}

/* A removed backend finishes its calls, but at the end nobody is left to hear their replies. */
static void remove_all(Backends *self) {
    g_autoptr(GArray) leases = g_array_new(FALSE, FALSE, sizeof(Lease));
    g_array_set_clear_func(leases, (GDestroyNotify)lease_end);
    pthread_mutex_lock(&self->core.lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->entries);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        Lease lease = {.connection = ((PoolEntry *)value)->connection};
        if (lease.connection) {
            lease.connection->holders++;
            g_array_append_val(leases, lease);
        }
    }
    pthread_mutex_unlock(&self->core.lock);
    remove_entries(self, always);
    for (guint i = 0; i < leases->len; i++)
        pending_calls_close(g_array_index(leases, Lease, i).connection->session->setup.pending,
                            "Switchboard is stopping");
}

void backends_free(Backends *self) {
    cancel_request(&self->stopping);
    remove_all(self);
    grant_cache_stop(self->core.sign_ins);
    thread_pool_wait(self->core.threads, NO_DEADLINE);
    connections_close_leftovers(&self->core);
    thread_pool_free(self->core.threads);
    g_assert(g_hash_table_size(self->entries) == 0);
    g_hash_table_unref(self->entries);
    g_hash_table_unref(self->declared);
    grant_cache_free(self->core.sign_ins);
    g_strfreev(self->core.expose);
    g_free(self->listen_url);
    g_free(self->public_url);
    g_free(self);
}

void backends_serve_host(Backends *self, SoleHost *host) {
    self->core.host = host;
}

void backends_listen(Backends *self, BackendListener listener, void *data) {
    LOCK(&self->listener_lock);
    self->listener = listener;
    self->listener_data = data;
}

/* An edit that leaves the definition alone, such as a longer `startSeconds`, applies once it is not
 * connected. */
static bool is_outdated(Backends *self, const PoolEntry *entry) {
    g_autofree char *backend = key_for(entry->spec, NULL);
    const ServerSpec *spec = g_hash_table_lookup(self->declared, backend);
    if (!spec || (spec->shared && entry->user))
        return true;
    return !g_str_equal(spec->fingerprint, entry->spec->fingerprint) && entry->refs == 1;
}

void backends_configure(Backends *self, const Config *config, const GPtrArray *specs) {
    grant_cache_declare(self->core.sign_ins, specs);
    for (guint i = 0; i < specs->len; i++)
        if (!((const ServerSpec *)specs->pdata[i])->disabled && oauth_applies(specs->pdata[i]) &&
            !cancel_requested(&self->stopping))
            grant_cache_start(self->core.sign_ins);
    accounts_note_siblings(self->core.sign_ins, self->store, specs);
    pthread_mutex_lock(&self->core.lock);
    read_settings(self, config);
    g_hash_table_remove_all(self->declared);
    for (guint i = 0; i < specs->len; i++)
        if (!((const ServerSpec *)specs->pdata[i])->disabled)
            g_hash_table_insert(self->declared, key_for(specs->pdata[i], NULL), spec_ref(specs->pdata[i]));
    pthread_mutex_unlock(&self->core.lock);
    remove_entries(self, is_outdated);
}

static bool is_idle(Backends *self, const PoolEntry *entry) {
    bool unused = entry->refs == 1 + (entry->connection != NULL) &&
                  (!entry->connection || entry->connection->holders == 1);
    return entry->user && unused && entry->last_used < deadline_in(-self->user_idle_seconds);
}

static Deadline next_upkeep(Backends *self) {
    LOCK(&self->core.lock);
    return deadline_in(MIN(self->user_idle_seconds / 2, UPKEEP_SECONDS));
}

/* Closes users' own connections once they are idle, and those for which there was no other thread. */
static void run_upkeep(void *data) {
    Backends *self = data;
    while (cancel_sleep(&self->stopping, next_upkeep(self))) {
        remove_entries(self, is_idle);
        connections_close_leftovers(&self->core);
    }
}

PoolEntry *pool_find_locked(Backends *self, const ServerSpec *spec, const char *user) {
    g_autofree char *key = key_for(spec, user);
    return g_hash_table_lookup(self->entries, key);
}

PoolEntry *pool_get(Backends *self, const ServerSpec *spec, const char *user, GError **error) {
    if (spec->problem) {
        fail(error, SB_ERROR_UNAVAILABLE, "%s", spec->problem);
        return NULL;
    }
    LOCK(&self->core.lock);
    PoolEntry *entry = pool_find_locked(self, spec, user);
    if (!entry) {
        g_autofree char *backend = key_for(spec, NULL);
        if (cancel_requested(&self->stopping) || !g_hash_table_contains(self->declared, backend)) {
            fail(error, SB_ERROR_UNAVAILABLE, "it has been removed or stopped");
            return NULL;
        }
        g_autoptr(GError) cause = NULL;
        if (!self->has_upkeep && !thread_pool_push(self->core.threads, run_upkeep, self, &cause)) {
            fail(error, SB_ERROR_UNAVAILABLE, "%s", cause->message);
            return NULL;
        }
        self->has_upkeep = true;
        entry = pool_entry_new(&self->core, spec, spec->shared ? NULL : user);
        g_hash_table_insert(self->entries, key_for(spec, user), entry);
    }
    entry->refs++;
    return entry;
}
