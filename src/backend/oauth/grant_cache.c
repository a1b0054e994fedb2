/* Locks: `reading` is held from a read of the store until the table shows it, so that an older read never
 * overwrites a newer. `lock` guards the tables, and nothing is called under it. */
#include "backend/oauth/grant_cache.h"

#include "backend/oauth/challenge.h"
#include "backend/oauth/refresh.h"
#include "base/log.h"
#include "store/tables/credentials.h"
#include "store/watch.h"

#include <string.h>

typedef struct {
    char *definition, *user, *id;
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
    GHashTable *marks;   /* name_of a nameless account to its marks (a GPtrArray); the same */
    GHashTable *ids;     /* a definition to those (a GPtrArray) of its entries */
};

static char *name_of(const Account *account) {
    /* A definition has a fixed length, and an id holds no colon. */
    return g_strconcat(account->key.definition, account->entry ? account->entry : "", ":", account->key.user,
                       NULL);
}

static Account account_of(const Entry *entry) {
    return (Account){{entry->definition, entry->user, 0}, entry->id};
}

static void entry_free(void *data) {
    Entry *entry = data;
    g_free(entry->definition);
    g_free(entry->user);
    g_free(entry->id);
    g_free(entry->stamp);
    g_clear_pointer(&entry->grant, grant_free);
    g_free(entry);
}

static GHashTable *table_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free);
}

static GHashTable *lists_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
}

static void lists_add(GHashTable *lists, const char *name, const char *item) {
    if (!g_hash_table_contains(lists, name))
        g_hash_table_insert(lists, g_strdup(name), g_ptr_array_new_with_free_func(g_free));
    g_ptr_array_add(g_hash_table_lookup(lists, name), g_strdup(item));
}

/* `except` may be NULL. */
static GStrv lists_copy(GHashTable *lists, const char *name, const char *except) {
    g_autoptr(GStrvBuilder) copy = g_strv_builder_new();
    const GPtrArray *items = g_hash_table_lookup(lists, name);
    for (guint i = 0; items && i < items->len; i++)
        if (g_strcmp0(items->pdata[i], except) != 0)
            g_strv_builder_add(copy, items->pdata[i]);
    return g_strv_builder_end(copy);
}

static Entry *find(GHashTable *table, const Account *account) {
    g_autofree char *name = name_of(account);
    return g_hash_table_lookup(table, name);
}

static void add_entry(const Account *account, const char *stamp, GHashTable *table) {
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){g_strdup(account->key.definition), g_strdup(account->key.user), g_strdup(account->entry),
                     g_strdup(stamp), NULL};
    g_hash_table_insert(table, name_of(account), entry);
}

GrantCache *grant_cache_new(Store *store, GrantCacheFunc changed, void *data) {
    GrantCache *self = g_new(GrantCache, 1);
    *self = (GrantCache){store,
                         changed,
                         data,
                         .reading = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .entries = table_new(),
                         .marks = lists_new(),
                         .ids = lists_new()};
    return self;
}

/* Takes `grant`, which is NULL after a sign-out. True if it is another sign-in than before. */
static bool adopt(GrantCache *self, const Account *account, Grant *grant) {
    LOCK(&self->lock);
    Entry *entry = find(self->entries, account);
    if (!grant) {
        g_autofree char *name = name_of(account);
        return g_hash_table_remove(self->entries, name);
    }
    bool another = !entry || (entry->grant && !g_str_equal(entry->grant->sign_in, grant->sign_in));
    if (!entry)
        add_entry(account, NULL, self->entries);
    entry = find(self->entries, account);
    g_clear_pointer(&entry->grant, grant_free);
    entry->grant = grant;
    return another;
}

static bool reread_locked(GrantCache *self, const Account *account, GError **error) {
    Grant *grant = NULL;
    g_autoptr(GError) cause = NULL;
    if (!grant_load(self->store, account, KIND_GRANT, &grant, &cause))
        return fail(error, SB_ERROR_UNAVAILABLE, "its sign-in cannot be read: %s", cause->message);
    if (adopt(self, account, grant))
        self->changed(account, self->data);
    return true;
}

static bool reread(GrantCache *self, const Account *account, GError **error) {
    LOCK(&self->reading);
    return reread_locked(self, account, error);
}

/* Only a row that is in use is unsealed. */
static void follow_row(GrantCache *self, const Entry *row) {
    const Account of_row = account_of(row);
    const Account *account = &of_row;
    Entry *entry = find(self->entries, account);
    if (!entry) {
        pthread_mutex_lock(&self->lock);
        add_entry(account, row->stamp, self->entries);
        pthread_mutex_unlock(&self->lock);
        self->changed(account, self->data);
    } else if (entry->grant && g_strcmp0(entry->stamp, row->stamp) != 0 &&
               reread_locked(self, account, NULL) && find(self->entries, account)) {
        g_free(entry->stamp);
        entry->stamp = g_strdup(row->stamp);
    }
}

typedef struct {
    GHashTable *grants, *marks;
} Rows;

static void add_row(const BackendKey *key, const char *kind, const char *stamp, void *data) {
    const Rows *rows = data;
    const char *colon = strchr(kind, ':');
    Account account = {*key, colon ? colon + 1 : NULL};
    g_autofree char *nameless = name_of(&(Account){*key, NULL});
    if (colon && g_str_has_prefix(kind, KIND_MARK))
        lists_add(rows->marks, nameless, account.entry);
    else
        add_entry(&account, stamp, rows->grants);
}

/* `account` may point into the entry, so that is freed last. */
static void forget_entry(GrantCache *self, const Account *account) {
    g_autofree char *name = name_of(account);
    void *key = NULL;
    void *entry = NULL;
    pthread_mutex_lock(&self->lock);
    g_hash_table_steal_extended(self->entries, name, &key, &entry);
    pthread_mutex_unlock(&self->lock);
    self->changed(account, self->data);
    g_free(key);
    entry_free(entry);
}

void grant_cache_reload(GrantCache *self) {
    LOCK(&self->reading);
    g_autoptr(GHashTable) rows = table_new();
    g_autoptr(GHashTable) marks = lists_new();
    g_autoptr(GError) error = NULL;
    if (!sign_ins_visit(self->store, KIND_GRANT, add_row, &(Rows){rows, marks}, &error)) {
        log_debug("cannot read who is signed in: %s", error->message);
        return;
    }
    pthread_mutex_lock(&self->lock);
    g_hash_table_unref(self->marks);
    self->marks = g_steal_pointer(&marks);
    pthread_mutex_unlock(&self->lock);
    g_autoptr(GList) known = g_hash_table_get_values(self->entries);
    for (const GList *item = known; item; item = item->next) {
        Account account = account_of(item->data);
        if (!find(rows, &account))
            forget_entry(self, &account);
    }
    g_autoptr(GList) stored = g_hash_table_get_values(rows);
    for (const GList *item = stored; item; item = item->next)
        follow_row(self, item->data);
}

static void on_store_changed(const char *topic, void *data) {
    if (g_str_equal(topic, STORE_TOPIC_CREDENTIALS) || g_str_equal(topic, STORE_TOPIC_RECOVERED))
        grant_cache_reload(data);
}

void grant_cache_start(GrantCache *self) {
    if (atomic_exchange(&self->started, true))
        return;
    self->watch = store_watch(self->store, on_store_changed, self);
    grant_cache_reload(self);
}

void grant_cache_stop(GrantCache *self) {
    StoreWatch *watch = atomic_exchange(&self->watch, NULL);
    g_clear_pointer(&watch, store_watch_stop);
}

void grant_cache_free(GrantCache *self) {
    g_hash_table_unref(self->entries);
    g_hash_table_unref(self->marks);
    g_hash_table_unref(self->ids);
    g_free(self);
}

bool grant_cache_has(GrantCache *self, const Account *account) {
    LOCK(&self->lock);
    return find(self->entries, account);
}

GStrv grant_cache_marks(GrantCache *self, const BackendKey *key) {
    g_autofree char *name = name_of(&(Account){*key, NULL});
    LOCK(&self->lock);
    return lists_copy(self->marks, name, NULL);
}

GPtrArray *grant_cache_nameless_users(GrantCache *self, const char *definition) {
    GPtrArray *users = g_ptr_array_new_with_free_func(g_free);
    LOCK(&self->lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->entries);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        const Entry *entry = value;
        if (!entry->id && g_str_equal(entry->definition, definition))
            g_ptr_array_add(users, g_strdup(entry->user));
    }
    return users;
}

void grant_cache_declare(GrantCache *self, const GPtrArray *specs) {
    LOCK(&self->lock);
    g_hash_table_remove_all(self->ids);
    for (guint i = 0; i < specs->len; i++) {
        const ServerSpec *spec = specs->pdata[i];
        lists_add(self->ids, spec->definition, spec->id);
    }
}

GStrv grant_cache_siblings(GrantCache *self, const ServerSpec *spec) {
    LOCK(&self->lock);
    return lists_copy(self->ids, spec->definition, spec->id);
}

typedef struct {
    char *token;
    bool unread, due, renewable;
} Held;

static Held look_up(GrantCache *self, const Account *account) {
    LOCK(&self->lock);
    const Entry *entry = find(self->entries, account);
    const Grant *grant = entry ? entry->grant : NULL;
    if (!grant)
        return (Held){.unread = entry};
    return (Held){g_strdup(grant->access_token), false, grant_is_due(grant), grant->refresh_token};
}

char *grant_cache_peek(GrantCache *self, const Account *account) {
    return look_up(self, account).token;
}

static bool refresh(GrantCache *self, const ServerSpec *spec, const Account *account, const char *stale,
                    Cancel *cancel, char **token, GError **error) {
    bool done = refresh_grant(self->store, spec, account, stale, cancel, token, error);
    reread(self, account, NULL);
    return done;
}

bool grant_cache_token(GrantCache *self, const ServerSpec *spec, const Account *account, Cancel *cancel,
                       char **token, GError **error) {
    Held held = look_up(self, account);
    if (held.unread) {
        if (!reread(self, account, error))
            return false;
        held = look_up(self, account);
    }
    /* If an early refresh fails, the old token may still be good. */
    if (held.due && held.renewable && refresh(self, spec, account, held.token, cancel, token, NULL))
        g_free(held.token);
    else
        *token = held.token;
    return true;
}

bool grant_cache_renew(GrantCache *self, const ServerSpec *spec, const Account *account, const char *refused,
                       Cancel *cancel, char **token, GError **error) {
    *token = NULL;
    if (!reread(self, account, refused ? error : NULL))
        return !refused;
    Held held = look_up(self, account);
    if (g_strcmp0(held.token, refused) != 0) {
        *token = held.token;
        return true;
    }
    g_free(held.token);
    return !held.renewable || refresh(self, spec, account, refused, cancel, token, error);
}

bool grant_cache_want(GrantCache *self, const Account *account, const char *scope) {
    g_autoptr(Grant) grant = NULL;
    g_autofree char *wanted = NULL;
    g_autofree char *kind = account_kind(account, KIND_WANTED);
    if (!grant_load(self->store, account, KIND_GRANT, &grant, NULL) || !grant ||
        !credential_get(self->store, &account->key, kind, &wanted, NULL))
        return true;
    if (scopes_cover(grant->scope, scope))
        return false;
    g_autofree char *all = scopes_join(wanted, scope);
    if (g_strcmp0(all, wanted) != 0)
        credential_put(self->store, &account->key, kind, all, NULL);
    return true;
}
