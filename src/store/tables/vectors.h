/* vectors.h: embeddings, by model fingerprint and text hash. The bytes are the caller's own format.
 *
 * A `model` is a fingerprint, which a slash and any qualifier may follow. A vector is kept while some listing
 * uses it, and until its fingerprint has been replaced (see listings_keep).
 *
 * Ownership: tables map a text hash (char *) to its vector (GBytes *), and own both.
 * Threads:   any. */
#pragma once
#include "store/store.h"

GHashTable *vectors_table_new(void);

/* Those of `hashes` that are stored, whichever listing they were made for. */
GHashTable *vectors_get(Store *store, const char *model, const char *const *hashes, size_t count,
                        GError **error);

/* Makes `vectors` the whole set that the listing uses with this model: give the reused ones too.
 * Those it used before are deleted, unless another listing uses them. */
bool vectors_put(Store *store, const BackendKey *key, const char *model, GHashTable *vectors, GError **error);
/* The same, but it keeps those too, since the stored listing may still be the one that uses them. */
bool vectors_add(Store *store, const BackendKey *key, const char *model, GHashTable *vectors, GError **error);
