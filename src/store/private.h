/* private.h: the Store, as the files of this folder see it. */
#pragma once
#include "store/engine/connection_pool.h"
#include "store/key.h"
#include "store/locks.h"
#include "store/rotation.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct LockTable LockTable;
typedef struct StoreWatcher StoreWatcher;

/* Fixed once store_open returns, but for the atomic members. */
struct Store {
    const Engine *engine;
    char *address; /* may hold a password */
    char *location;
    char location_hash[13]; /* for the names of files that concern this location alone */
    char *state_dir;
    char *key_file;
    char project[HASH_SIZE];
    GStrv formats;
    bool must_exist;
    _Atomic(StoreKey *) key;  /* it and the earlier ones last until the Store is closed */
    pthread_mutex_t adopting; /* held to change it */
    DbPool *pool;
    LockTable *locks;
    StoreWatcher *watcher;
    atomic_bool said_newer, hurried, had_tokens;
    atomic_bool locked; /* store_write_for has waited in vain, and nobody has written since */
};

/* A Store that has touched neither its key nor its database yet. */
Store *store_new(const StoreOptions *options, GError **error);
bool store_connect(Store *self, GError **error);

/* If it finds damage, the next store_connect sets the file aside. */
bool store_check_pages(Store *self, GError **error);

Sql *store_read_within(Store *store, int timeout_ms);

const StoreKey *store_key(const Store *self);
void store_adopt_key(Store *self, const StoreKey *key); /* copies it */
/* Adopts the key that gave `check`, the header's, from whichever file holds it. */
bool store_take_key(Store *self, const char *check, GError **error);
/* The same for a running process, unless it has that key already. It fails `sql` if no file holds it. */
void store_require_key(Store *self, Sql *sql, const char *check);
/* For a reader: takes up the header's key if it is new. */
void store_follow_key(Store *self, Sql *sql);
/* Seals all values anew, and names `to` in the header. It adds to the report's counts. */
void rotation_reseal(Sql *sql, const StoreKey *from, const StoreKey *to, RotationReport *report);

/* NULL for NULL. A value that does not unseal fails the Sql, named by the first line of `context`. */
char *store_unseal_column(Store *store, const char *context, SqlRows *rows, int column);

/* Copies what `sql` sees to a dated file in the state folder, or fails `sql`. */
void store_keep_backup(Store *store, Sql *sql, const char *label);

/* Records for good that a token has existed. */
void store_note_token_created(Store *store, Sql *sql);
bool token_markers_exist(const Store *store); /* whether a file outside the database says so */

/* Makes the revocations in `sql` and those in the state folder the same: all of both. */
void revocations_exchange(Store *store, Sql *sql);

/* Warns of a loss that is not dealt with. */
void losses_log(Store *store);
/* For one that is being replaced, and may be from before stores had ids. */
void losses_note_earlier_store(const Store *store);
/* Call it in every transaction that adds or deletes a registration or a token. */
void losses_count_originals(Sql *sql);
/* Call it once `sql` has overwritten the store `replaced_id` on purpose. */
void losses_settle_restored(Sql *sql, const char *replaced_id);

StoreWatcher *store_watcher_start(Store *store, GError **error);
void store_watcher_stop(StoreWatcher *self);

GPtrArray *tokens_read(Sql *sql); /* as tokens_list */

LockTable *lock_table_new(const Store *store);
void lock_table_free(LockTable *self);
