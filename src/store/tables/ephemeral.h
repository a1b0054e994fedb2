/* ephemeral.h: short-lived texts that one process leaves for any other, so that a host's next request may
 * reach any replica. They are sealed, and the expired ones go with the next write.
 *
 * Threads: any. A call on behalf of a host is waiting, so a write gives up sooner than others do. */
#pragma once
#include "store/store.h"

/* The kind of kept results, which no backup holds: they are large, private, and meant for an hour. */
#define EPHEMERAL_RESULT "result"

typedef struct {
    const char *name, *text;
} EphemeralEntry;

typedef struct {
    const char *kind;
    double seconds;   /* how long they are kept */
    BackendKey owner; /* they are deleted with this backend or user; either may be NULL */
    gint64 max_bytes; /* of all of this kind; past it a write fails with STORE_ERROR_INVALID. 0: no limit */
    gint64 max_user_bytes; /* likewise, for one user, or for all who are none */
    gint64 max_rows;       /* of this kind, for one user; past it the oldest are deleted. 0: no limit */
    bool once;             /* a name that is taken fails with STORE_ERROR_EXISTS, and is not overwritten */
    bool announce;         /* notify the watchers of the topic `kind` */
} EphemeralOptions;

/* All or none. */
bool ephemeral_put(Store *store, const EphemeralOptions *options, const EphemeralEntry *entries, size_t count,
                   GError **error);
/* NULL if it is absent or expired, or the store is unavailable. The caller frees it. */
char *ephemeral_get(Store *store, const char *kind, const char *name);
/* The texts of one kind. The caller frees them. */
GStrv ephemeral_list(Store *store, const char *kind);
