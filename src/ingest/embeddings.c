#include "ingest/embeddings.h"

#include "base/log.h"
#include "store/tables/vectors.h"

#define TOOLS_PER_BATCH 32 /* removal and shutdown wait for one batch at most */

struct Embeddings {
    Store *store;
    const ModelSet *models;
    const Listing *listing;
    char *model;
    GStrv keys;       /* one for each tool */
    GHashTable *made; /* key to GBytes */
};

Embeddings *embeddings_load(Store *store, const ModelSet *models, const Listing *listing) {
    Embeddings *self = g_new(Embeddings, 1);
    /* The store keeps one set for each definition and model. Configs may give a definition different ids,
     * and so different embeddings, so the id is part of the model's name. */
    char *model = g_strconcat(network_fingerprint(models->retrieval), "/", listing->server_id, NULL);
    *self = (Embeddings){store, models, listing, model, g_new0(char *, listing->count + 1), NULL};
    for (size_t i = 0; i < listing->count; i++) {
        self->keys[i] = g_malloc(HASH_SIZE);
        index_embedding_key(listing, &listing->tools[i], self->keys[i]);
    }
    self->made = vectors_get(store, model, (const char *const *)self->keys, listing->count, NULL);
    if (!self->made)
        self->made = vectors_table_new();
    return self;
}

void embeddings_free(Embeddings *self) {
    g_hash_table_unref(self->made);
    g_strfreev(self->keys);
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
    }
    if (embedded)
        log_debug("server \"%s\": embedded %zu of %zu tools", listing->server_id, embedded, listing->count);
    return true;
}

static Index *build_index(const Embeddings *self, GError **error) {
    g_autofree GBytes **ordered = g_new(GBytes *, self->listing->count + 1);
    for (size_t i = 0; i < self->listing->count; i++)
        ordered[i] = g_hash_table_lookup(self->made, self->keys[i]);
    return index_new(self->listing, ordered, error);
}

Index *embeddings_index(Embeddings *self, Cancel *cancel, GError **error) {
    if (!embed_missing(self, cancel, error))
        return NULL;
    Index *index = build_index(self, NULL);
    if (index)
        return index;
    g_hash_table_remove_all(self->made);
    return embed_missing(self, cancel, error) ? build_index(self, error) : NULL;
}

bool embeddings_save(const Embeddings *self, const BackendKey *key, GError **error) {
    return vectors_put(self->store, key, self->model, self->made, error);
}
