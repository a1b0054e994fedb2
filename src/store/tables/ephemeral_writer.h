/* ephemeral_writer.h: ephemeral rows, written behind the back of a call that has finished and must not wait
 * for a locked store. Until the store has taken them, this process reads them from memory.
 *
 * Ownership: borrows the Store.
 * Threads:   any. */
#pragma once
#include "store/tables/ephemeral.h"

typedef struct EphemeralWriter EphemeralWriter;

EphemeralWriter *ephemeral_writer_new(Store *store);
/* Gives what is unwritten a moment, and frees the writer. False if its thread is stuck in a frozen database:
 * then neither it nor the Store may be freed. */
bool ephemeral_writer_close(EphemeralWriter *self);

/* Copies its arguments, but for `options->kind`, which must be static. A store that keeps up has the rows on
 * return, so any replica can read them. One that does not is waited for once, for a moment, and then no more
 * until it has caught up. False if other replicas will not get them soon: the store is down or a limit is
 * reached. */
bool ephemeral_writer_put(EphemeralWriter *self, const EphemeralOptions *options,
                          const EphemeralEntry *entries, size_t count, GError **error);
/* As ephemeral_get. */
char *ephemeral_writer_get(EphemeralWriter *self, const char *kind, const char *name);
