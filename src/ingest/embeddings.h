/* embeddings.h: the embeddings of one listing's tools: the stored ones, and new ones for the rest.
 *
 * Ownership: borrows the store, the key, the models and the listing.
 * Threads:   one at a time. */
#pragma once
#include "base/cancel.h"
#include "catalog/index.h"
#include "store/store.h"

typedef struct Embeddings Embeddings;

/* Reads those that are stored. If the store cannot be read, all are missing. The listing has its index. */
Embeddings *embeddings_load(Store *store, const BackendKey *key, const ModelSet *models, Listing *listing);
void embeddings_free(Embeddings *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Embeddings, embeddings_free)

size_t embeddings_missing(const Embeddings *self);
/* Embeds what is missing, and adds all to the listing's index. Stored ones that prove malformed are made
 * anew. A long job saves as it goes, so that short runs add up. */
bool embeddings_index(Embeddings *self, Cancel *cancel, GError **error);
bool embeddings_save(const Embeddings *self, GError **error);
