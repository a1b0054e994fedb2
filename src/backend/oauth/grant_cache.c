/* Locks: `reading` is held from a read of the store until the table shows it, so that an older read never
 * overwrites a newer. `lock` guards the table, and nothing is called under it. */
#include "backend/oauth/grant_cache.h"

#include "backend/oauth/challenge.h"
#include "backend/oauth/refresh.h"
#include "base/log.h"
#include "store/tables/credentials.h"
#include "store/watch.h"

typedef struct {
    char *definition, *user;
    char *stamp;  /* of its row, when all were last read */
    Grant *grant; /* NULL until it is first used */
} Entry;

struct GrantCache {
    Store *store;
    GrantCacheFunc changed;
    void *data;
    atomic_bool started;
    _Atomic(StoreWatch *) watch;
    pthread_mutex_t reading, lock;
    GHashTable *entries; /* by name_of; changed only with both locks held */
};

static char *name_of(const BackendKey *key) {
    return g_strconcat(key->definition, key->user, NULL);
}

static void entry_free(void *data) {
    Entry *entry = data;
    g_free(entry->definition);
    g_free(entry->user);
    g_free(entry->stamp);
    g_clear_pointer(&entry->grant, grant_free);
    g_free(entry);
}

static GHashTable *table_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free);
}

static Entry *find(GHashTable *table, const BackendKey *key) {
    g_autofree char *name = name_of(key);
    return g_hash_table_lookup(table, name);
}

static void add_entry(const BackendKey *key, const char *stamp, void *table) {
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){g_strdup(key->definition), g_strdup(key->user), g_strdup(stamp), NULL};
    g_hash_table_insert(table, name_of(key), entry);
}

GrantCache *grant_cache_new(Store *store, GrantCacheFunc changed, void *data) {
    GrantCache *self = g_new(GrantCache, 1);
    *self = (GrantCache){store,
                         changed,
                         data,
                         .reading = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .entries = table_new()};
    return self;
}

/* Takes `grant`, which is NULL after a sign-out. True if it is another sign-in than before. */
static bool adopt(GrantCache *self, const BackendKey *key, Grant *grant) {
    LOCK(&self->lock);
    Entry *entry = find(self->entries, key);
    if (!grant) {
        g_autofree char *name = name_of(key);
        return g_hash_table_remove(self->entries, name);
    }
    bool another = !entry || (entry->grant && !g_str_equal(entry->grant->sign_in, grant->sign_in));
    if (!entry)
        add_entry(key, NULL, self->entries);
    entry = find(self->entries, key);
    g_clear_pointer(&entry->grant, grant_free);
    entry->grant = grant;
    return another;
}

static bool reread_locked(GrantCache *self, const BackendKey *key, GError **error) {
    Grant *grant = NULL;
    g_autoptr(GError) cause = NULL;
    if (!grant_load(self->store, key, KIND_GRANT, &grant, &cause))
        return fail(error, SB_ERROR_UNAVAILABLE, "its sign-in cannot be read: %s", cause->message);
    if (adopt(self, key, grant))
        self->changed(key, self->data);
    return true;
}

bool grant_cache_reread(GrantCache *self, const BackendKey *key, GError **error) {
    LOCK(&self->reading);
    return reread_locked(self, key, error);
}

/* Only a row that is in use is unsealed. */
static void follow_row(GrantCache *self, const Entry *row) {
    BackendKey key = {row->definition, row->user, 0};
    Entry *entry = find(self->entries, &key);
    if (!entry) {
        pthread_mutex_lock(&self->lock);
        add_entry(&key, row->stamp, self->entries);
        pthread_mutex_unlock(&self->lock);
        self->changed(&key, self->data);
    } else if (entry->grant && g_strcmp0(entry->stamp, row->stamp) != 0 && reread_locked(self, &key, NULL) &&
               find(self->entries, &key)) {
        g_free(entry->stamp);
        entry->stamp = g_strdup(row->stamp);
    }
}

static void read_all(GrantCache *self) {
    LOCK(&self->reading);
    g_autoptr(GHashTable) rows = table_new();
    g_autoptr(GError) error = NULL;
    if (!sign_ins_visit(self->store, KIND_GRANT, add_entry, rows, &error)) {
        log_debug("cannot read who is signed in: %s", error->message);
        return;
    }
    g_autoptr(GList) known = g_hash_table_get_values(self->entries);
    for (const GList *item = known; item; item = item->next) {
        const Entry *entry = item->data;
        if (find(rows, &(BackendKey){entry->definition, entry->user, 0}))
            continue;
        g_autofree char *definition = g_strdup(entry->definition);
        g_autofree char *user = g_strdup(entry->user);
        adopt(self, &(BackendKey){definition, user, 0}, NULL);
        self->changed(&(BackendKey){definition, user, 0}, self->data);
    }
    g_autoptr(GList) stored = g_hash_table_get_values(rows);
    for (const GList *item = stored; item; item = item->next)
        follow_row(self, item->data);
}

static void on_store_changed(const char *topic, void *data) {
    if (g_str_equal(topic, STORE_TOPIC_CREDENTIALS) || g_str_equal(topic, STORE_TOPIC_RECOVERED))
        read_all(data);
}

void grant_cache_start(GrantCache *self) {
    if (atomic_exchange(&self->started, true))
        return;
    self->watch = store_watch(self->store, on_store_changed, self);
    read_all(self);
}

void grant_cache_stop(GrantCache *self) {
    StoreWatch *watch = atomic_exchange(&self->watch, NULL);
    g_clear_pointer(&watch, store_watch_stop);
}

void grant_cache_free(GrantCache *self) {
    g_hash_table_unref(self->entries);
    g_free(self);
}

bool grant_cache_has(GrantCache *self, const BackendKey *key) {
    LOCK(&self->lock);
    return find(self->entries, key);
}

typedef struct {
    char *token;
    bool unread, due, renewable;
} Held;

static Held look_up(GrantCache *self, const BackendKey *key) {
    LOCK(&self->lock);
    const Entry *entry = find(self->entries, key);
    const Grant *grant = entry ? entry->grant : NULL;
    if (!grant)
        return (Held){.unread = entry};
    return (Held){g_strdup(grant->access_token), false, grant_is_due(grant), grant->refresh_token};
}

char *grant_cache_peek(GrantCache *self, const BackendKey *key) {
    return look_up(self, key).token;
}

static bool refresh(GrantCache *self, const ServerSpec *spec, const BackendKey *key, const char *stale,
                    Cancel *cancel, char **token, GError **error) {
    bool done = refresh_grant(self->store, spec, key, stale, cancel, token, error);
    grant_cache_reread(self, key, NULL);
    return done;
}

bool grant_cache_token(GrantCache *self, const ServerSpec *spec, const char *user, Cancel *cancel,
                       char **token, GError **error) {
    BackendKey key = grant_key(spec, user);
    Held held = look_up(self, &key);
    if (held.unread) {
        if (!grant_cache_reread(self, &key, error))
            return false;
        held = look_up(self, &key);
    }
    /* If an early refresh fails, the old token may still be good. */
    if (held.due && held.renewable && refresh(self, spec, &key, held.token, cancel, token, NULL))
        g_free(held.token);
    else
        *token = held.token;
    return true;
}

bool grant_cache_renew(GrantCache *self, const ServerSpec *spec, const char *user, const char *refused,
                       Cancel *cancel, char **token, GError **error) {
    BackendKey key = grant_key(spec, user);
    *token = NULL;
    if (!grant_cache_reread(self, &key, refused ? error : NULL))
        return !refused;
    Held held = look_up(self, &key);
    if (g_strcmp0(held.token, refused) != 0) {
        *token = held.token;
        return true;
    }
    g_free(held.token);
    return !held.renewable || refresh(self, spec, &key, refused, cancel, token, error);
}

bool grant_cache_want(GrantCache *self, const BackendKey *key, const char *scope) {
    g_autoptr(Grant) grant = NULL;
    g_autofree char *wanted = NULL;
    if (!grant_load(self->store, key, KIND_GRANT, &grant, NULL) || !grant ||
        !credential_get(self->store, key, KIND_WANTED, &wanted, NULL))
        return true;
    if (scopes_cover(grant->scope, scope))
        return false;
    g_autofree char *all = scopes_join(wanted, scope);
    if (g_strcmp0(all, wanted) != 0)
        credential_put(self->store, key, KIND_WANTED, all, NULL);
    return true;
}
