#include "learning/reranker_cache.h"

enum { ENTRY_COST = 16 }; /* what a tenant takes besides its examples, in examples */

typedef struct {
    Reranker *reranker;
    gint64 first_id, last_id; /* of the examples that it was derived from */
} Entry;

struct RerankerCache {
    pthread_mutex_t lock; /* the refreshing thread needs it only to write */
    GHashTable *entries;  /* by tenant */
};

static void entry_free(void *entry) {
    reranker_unref(((Entry *)entry)->reranker);
    g_free(entry);
}

RerankerCache *reranker_cache_new(void) {
    RerankerCache *self = g_new(RerankerCache, 1);
    *self = (RerankerCache){PTHREAD_MUTEX_INITIALIZER,
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free)};
    return self;
}

void reranker_cache_free(RerankerCache *self) {
    g_hash_table_unref(self->entries);
    g_free(self);
}

Reranker *reranker_cache_get(RerankerCache *self, const char *tenant) {
    LOCK(&self->lock);
    const Entry *entry = g_hash_table_lookup(self->entries, tenant);
    return entry ? reranker_ref(entry->reranker) : NULL;
}

static bool refresh_entry(RerankerCache *self, Store *store, const ModelSet *models, const Extent *extent,
                          const atomic_bool *stop, GError **error) {
    const Entry *old = g_hash_table_lookup(self->entries, extent->tenant);
    bool extends = old && old->first_id == extent->first_id && old->last_id <= extent->last_id;
    if (extends && old->last_id == extent->last_id)
        return true;
    g_autoptr(GPtrArray) examples =
        examples_read(store, extent->tenant, extends ? old->last_id + 1 : 0, extent->last_id, error);
    if (!examples || !examples_reembed(store, models, examples, stop, error))
        return false;
    Entry entry = {extends ? reranker_copy(old->reranker)
                           : reranker_new(network_fingerprint(models->retrieval)),
                   extent->first_id, extent->last_id};
    for (guint i = 0; i < examples->len && !atomic_load(stop); i++)
        reranker_teach(entry.reranker, examples->pdata[i]);
    LOCK(&self->lock);
    g_hash_table_insert(self->entries, g_strdup(extent->tenant), g_memdup2(&entry, sizeof entry));
    return true;
}

static gboolean is_unwanted(void *tenant, G_GNUC_UNUSED void *entry, void *wanted) {
    return !g_hash_table_contains(wanted, tenant);
}

/* Cuts `extents` to those that fit, and forgets all other tenants. */
static void choose_tenants(RerankerCache *self, GPtrArray *extents) {
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    gint64 held = 0;
    for (guint i = 0; i < extents->len; i++) {
        const Extent *extent = extents->pdata[i];
        held += extent->count + ENTRY_COST;
        if (held > MAX_EXAMPLES_HELD)
            g_ptr_array_set_size(extents, (gint)i);
        else
            g_hash_table_add(wanted, extent->tenant);
    }
    LOCK(&self->lock);
    g_hash_table_foreach_remove(self->entries, is_unwanted, wanted);
}

bool reranker_cache_refresh(RerankerCache *self, Store *store, const ModelSet *models, const char *only,
                            const atomic_bool *stop, GError **error) {
    g_autoptr(GPtrArray) extents = tenants_list(store, only, error);
    if (!extents)
        return false;
    choose_tenants(self, extents);
    for (guint i = 0; i < extents->len && !atomic_load(stop); i++)
        if (!refresh_entry(self, store, models, extents->pdata[i], stop, error))
            return false;
    return true;
}
