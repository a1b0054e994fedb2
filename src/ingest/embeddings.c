#include "ingest/embeddings.h"

#include "base/log.h"
#include "store/tables/vectors.h"

#define TOOLS_PER_BATCH 32 /* removal and shutdown wait for one batch at most */
#define TOOLS_PER_SAVE 256 /* a multiple of that */

struct Embeddings {
    Store *store;
    const BackendKey *key;
    const ModelSet *models;
    Listing *listing;
    char *model;
    const char **keys; /* one for each tool */
    GHashTable *made;  /* key to GBytes */
};

Embeddings *embeddings_load(Store *store, const BackendKey *key, const ModelSet *models, Listing *listing) {
    Embeddings *self = g_new(Embeddings, 1);
    /* The store keeps one set for each definition and model. Configs may give a definition different ids,
     * and so different embeddings, so the id is part of the model's name. */
    char *model = g_strconcat(network_fingerprint(models->retrieval), "/", listing->server_id, NULL);
    *self = (Embeddings){store, key, models, listing, model, g_new(const char *, listing->count + 1), NULL};
    for (size_t i = 0; i < listing->count; i++)
        self->keys[i] = index_entry(listing->index, i)->embedding_key;
    self->made = vectors_get(store, model, self->keys, listing->count, NULL);
    if (!self->made)
        self->made = vectors_table_new();
    return self;
}

void embeddings_free(Embeddings *self) {
    g_hash_table_unref(self->made);
    g_free(self->keys);
    g_free(self->model);
    g_free(self);
}

size_t embeddings_missing(const Embeddings *self) {
    size_t missing = 0;
    for (size_t i = 0; i < self->listing->count; i++)
        missing += !g_hash_table_contains(self->made, self->keys[i]);
    return missing;
}

static bool embed_missing(Embeddings *self, Cancel *cancel, GError **error) {
    const Listing *listing = self->listing;
    size_t embedded = 0;
    bool saving = true; /* until the store fails, since each attempt may wait for it */
    for (size_t next = 0; next < listing->count;) {
        const Tool *batch[TOOLS_PER_BATCH];
        size_t count = 0;
        for (; next < listing->count && count < TOOLS_PER_BATCH; next++)
            if (!g_hash_table_contains(self->made, self->keys[next]))
                batch[count++] = &listing->tools[next];
        if (!count)
            break;
        if (cancel_requested(cancel))
            return fail(error, SB_ERROR_CANCELLED, "cancelled");
        g_autoptr(GPtrArray) made = index_embed(self->models, listing, batch, count, error);
        if (!made)
            return false;
        for (size_t i = 0; i < count; i++)
            g_hash_table_replace(self->made, g_strdup(self->keys[batch[i] - listing->tools]),
                                 g_bytes_ref(made->pdata[i]));
        embedded += count;
        if (saving && embedded % TOOLS_PER_SAVE == 0)
            saving = vectors_add(self->store, self->key, self->model, self->made, NULL);
    }
    if (embedded)
        log_debug("server \"%s\": embedded %zu of %zu tools", listing->server_id, embedded, listing->count);
    return true;
}

static bool add_to_index(const Embeddings *self, GError **error) {
    g_autofree GBytes **ordered = g_new(GBytes *, self->listing->count + 1);
    for (size_t i = 0; i < self->listing->count; i++)
        ordered[i] = g_hash_table_lookup(self->made, self->keys[i]);
    return index_add_vectors(self->listing->index, ordered, error);
}

bool embeddings_index(Embeddings *self, Cancel *cancel, GError **error) {
    if (!embed_missing(self, cancel, error))
        return false;
    if (add_to_index(self, NULL))
        return true;
    g_hash_table_remove_all(self->made);
    return embed_missing(self, cancel, error) && add_to_index(self, error);
}

bool embeddings_save(const Embeddings *self, GError **error) {
    return vectors_put(self->store, self->key, self->model, self->made, error);
}
