/* retention.h: who uses each definition, and what goes when nobody does. Private to this folder.
 *
 * Invariant: a definition has listings, vectors or credentials only while it has a claim. Each write
 * through store_write_for makes or renews one, in the same transaction. */
#pragma once
#include "store/engine/connection_pool.h"

/* False, with nothing done, if the key's registration is gone. */
bool retention_renew(Sql *sql, const BackendKey *key, gint64 now);
/* Drops a registration's claims, and every row that no other claim needs. */
void retention_release(Sql *sql, gint64 registration);
/* Prunes the definitions that were last used before `cutoff`. */
void retention_expire(Sql *sql, gint64 cutoff);
/* Deletes the vectors that no listing uses, and the dates of models that have none left. */
void retention_sweep_vectors(Sql *sql);

/* With a model's fingerprint after it, the setting that says when its vectors were last written. */
#define MODEL_WRITTEN "vectors written:"
/* Deletes the vectors of the models that were last written before `cutoff`, but never the latest's. */
void retention_expire_models(Sql *sql, gint64 cutoff);
