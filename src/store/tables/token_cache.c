#include "store/tables/token_cache.h"

#include "base/log.h"
#include "base/sync.h"
#include "store/private.h"
#include "store/watch.h"

/* A request waits this long for a stalled store, and then the copy answers. */
enum { CHECK_TIMEOUT_MS = 2000 };

struct TokenCache {
    Store *store;
    StoreWatch *watch; /* keeps an idle replica's copy fresh, for when the store becomes unavailable */

    pthread_mutex_t reloading; /* held across a reload, so that an older copy never replaces a newer */
    pthread_mutex_t lock;      /* guards what follows, and is never held across I/O */
    gint64 stamp;
    GPtrArray *tokens;
    GHashTable *by_hash; /* both borrow from `tokens` */
    GHashTable *by_id;
    GHashTable *removals; /* a removal mark to its time (gint64 *) */
};

static bool is_current(TokenCache *self, gint64 stamp) {
    LOCK(&self->lock);
    return self->tokens && self->stamp == stamp;
}

/* Takes `tokens` and `removals`. */
static void adopt(TokenCache *self, gint64 stamp, GPtrArray *tokens, GHashTable *removals) {
    LOCK(&self->lock);
    g_hash_table_remove_all(self->by_hash);
    g_hash_table_remove_all(self->by_id);
    g_clear_pointer(&self->tokens, g_ptr_array_unref);
    self->tokens = tokens;
    g_clear_pointer(&self->removals, g_hash_table_unref);
    self->removals = removals;
    self->stamp = stamp;
    for (guint i = 0; i < tokens->len; i++) {
        StoredToken *token = tokens->pdata[i];
        g_hash_table_insert(self->by_hash, token->hash, token);
        g_hash_table_insert(self->by_id, token->id, token);
    }
}

static gint64 read_stamp(Sql *sql) {
    return sql_query_int(sql, "SELECT stamp FROM store_topics WHERE topic = ?1",
                         SQL_TEXT(STORE_TOPIC_TOKENS));
}

static GHashTable *read_removals(Sql *sql) {
    GHashTable *removals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(SqlRows) rows =
        sql_query(sql, "SELECT token_id, revoked_at FROM revocations WHERE token_id LIKE ?1",
                  SQL_TEXT(REMOVAL_MARK_PREFIX "%"));
    while (sql_next(rows)) {
        gint64 time = sql_int(rows, 1);
        g_hash_table_insert(removals, g_strdup(sql_text(rows, 0)), g_memdup2(&time, sizeof time));
    }
    return removals;
}

/* The stamp is read before the tokens, so a change between the two only causes another reload. */
static void reload(TokenCache *self, Sql *sql) {
    LOCK(&self->reloading);
    gint64 stamp = read_stamp(sql);
    if (is_current(self, stamp))
        return;
    g_autoptr(GPtrArray) tokens = tokens_read(sql);
    g_autoptr(GHashTable) removals = read_removals(sql);
    store_has_had_tokens(self->store, sql); /* while the store can still say so */
    if (sql_ok(sql))
        adopt(self, stamp, g_steal_pointer(&tokens), g_steal_pointer(&removals));
}

static bool refresh(TokenCache *self, int timeout_ms, GError **error) {
    g_autoptr(Sql) sql = store_read_within(self->store, timeout_ms);
    if (!is_current(self, read_stamp(sql)) && sql_ok(sql))
        reload(self, sql);
    return sql_finish(sql, error);
}

void token_cache_refresh(TokenCache *self) {
    g_autoptr(GError) error = NULL;
    if (!refresh(self, CHECK_TIMEOUT_MS, &error))
        log_debug("checking tokens against the last copy: %s", error->message);
}

static void on_change(const char *topic, void *data) {
    if (g_str_equal(topic, STORE_TOPIC_TOKENS) || g_str_equal(topic, STORE_TOPIC_RECOVERED))
        token_cache_refresh(data);
}

TokenCache *token_cache_new(Store *store, GError **error) {
    g_autoptr(TokenCache) self = g_new0(TokenCache, 1);
    self->store = store;
    pthread_mutex_init(&self->reloading, NULL);
    pthread_mutex_init(&self->lock, NULL);
    self->by_hash = g_hash_table_new(g_str_hash, g_str_equal);
    self->by_id = g_hash_table_new(g_str_hash, g_str_equal);
    self->watch = store_watch(store, on_change, self);
    return refresh(self, SQL_DEFAULT_WAIT_MS, error) ? g_steal_pointer(&self) : NULL;
}

void token_cache_free(TokenCache *self) {
    store_watch_stop(self->watch);
    g_hash_table_destroy(self->by_hash);
    g_hash_table_destroy(self->by_id);
    g_clear_pointer(&self->tokens, g_ptr_array_unref);
    g_clear_pointer(&self->removals, g_hash_table_unref);
    pthread_mutex_destroy(&self->lock);
    pthread_mutex_destroy(&self->reloading);
    g_free(self);
}

static StoredToken *find_live(TokenCache *self, GHashTable *index, const char *key) {
    token_cache_refresh(self);
    LOCK(&self->lock);
    const StoredToken *token = g_hash_table_lookup(index, key);
    if (!token || !stored_token_is_live(token, g_get_real_time()))
        return NULL;
    StoredToken *copy = g_memdup2(token, sizeof *token);
    copy->id = g_strdup(token->id);
    copy->name = g_strdup(token->name);
    copy->hash = g_strdup(token->hash);
    return copy;
}

StoredToken *token_cache_verify(TokenCache *self, const char *secret) {
    g_autofree char *hash = token_hash(secret);
    return find_live(self, self->by_hash, hash);
}

StoredToken *token_cache_find(TokenCache *self, const char *id) {
    return find_live(self, self->by_id, id);
}

gint64 token_cache_removed_at(TokenCache *self, const char *user) {
    g_autofree char *mark = token_removal_mark(user);
    LOCK(&self->lock);
    const gint64 *time = g_hash_table_lookup(self->removals, mark);
    return time ? *time : 0;
}

bool token_cache_ever_created(TokenCache *self) {
    if (atomic_load(&self->store->had_tokens))
        return true;
    g_autoptr(Sql) sql = store_read_within(self->store, CHECK_TIMEOUT_MS);
    return store_has_had_tokens(self->store, sql);
}
