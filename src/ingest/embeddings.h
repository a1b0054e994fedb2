/* embeddings.h: the embeddings of one listing's tools: the stored ones, and new ones for the rest.
 *
 * Ownership: borrows the store, the models and the listing.
 * Threads:   one at a time. */
#pragma once
#include "base/cancel.h"
#include "catalog/index.h"
#include "store/store.h"

typedef struct Embeddings Embeddings;

/* Reads those that are stored. If the store cannot be read, all are missing. */
Embeddings *embeddings_load(Store *store, const ModelSet *models, const Listing *listing);
void embeddings_free(Embeddings *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Embeddings, embeddings_free)

size_t embeddings_missing(const Embeddings *self);
/* Embeds what is missing, and builds the index. Stored ones that prove malformed are made anew. */
Index *embeddings_index(Embeddings *self, Cancel *cancel, GError **error);
bool embeddings_save(const Embeddings *self, const BackendKey *key, GError **error);
