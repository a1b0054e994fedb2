/* store.h: what Switchboard remembers, in SQLite or PostgreSQL.
 *
 * Each table has its own header (store/tables/listings.h, store/tables/tokens.h, ...), written on
 * store/engine/sql.h. Throughout the folder, times are microseconds since 1970 (g_get_real_time), and a NULL
 * user means "everyone's".
 *
 * Ownership: close the Store after every watch, lock and Sql that came from it.
 * Threads:   any thread, and any number of processes on one store. Calls block, with deadlines. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#define STORE_ERROR (store_error_quark())
GQuark store_error_quark(void);

typedef enum {
    STORE_ERROR_FAILED,
    STORE_ERROR_UNAVAILABLE, /* the database is unavailable; a later call reconnects */
    STORE_ERROR_BUSY,        /* another writer or a lock's holder outlasted the wait */
    STORE_ERROR_NEWER,       /* a later Switchboard upgraded the store; this one may not write */
    STORE_ERROR_CORRUPT,
    STORE_ERROR_UNWRITABLE, /* the disk is full, or the database is read-only */
    STORE_ERROR_KEY,        /* the sealing key is missing, malformed or not this store's */
    STORE_ERROR_EXISTS,
    STORE_ERROR_NOT_FOUND, /* also: the registration was removed while its backend was in use */
    STORE_ERROR_INVALID,
} StoreError;

/* Whether the same call may well succeed if it is simply made again later. */
bool store_error_is_passing(const GError *error);

typedef struct Store Store;

typedef struct {
    const char *state_dir; /* required: holds the SQLite file, locks and upgrade backups */
    const char *url;       /* postgresql://..., or NULL for SQLite */
    const char *key_file;  /* NULL: $SWITCHBOARD_KEY_FILE, or else sealing.key in `state_dir` */
    bool must_exist;       /* fail with STORE_ERROR_NOT_FOUND rather than create a store */
    /* The script that makes each format from the one before. NULL: store_formats(). */
    const char *const *formats;
} StoreOptions;

/* Creates or upgrades the store as needed. A corrupt SQLite file is set aside. It warns of a
 * loss (losses.h). */
Store *store_open(const StoreOptions *options, GError **error);
/* For an exit: from now on no writer, waiting or still to come, waits over half a second for its turn. */
void store_hurry(Store *self);
void store_close(Store *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

GStrv store_formats(void); /* the built-in scripts, from schema/1/, schema/2/, ... */

/* The file's path, or the server and database. Never holds a password. */
const char *store_location(const Store *self);
const char *store_key_file(const Store *self);

/* Names the project whose requests this process records, shows and learns from (service/project.h). Rows of
 * the project "" are seen by all, and that is the project until another is set. Set it before the Store is
 * shared. */
void store_set_project(Store *self, const char *project);
const char *store_project(const Store *self);

/* Commits a small change, which is the only sure way to learn that one can be made. */
bool store_probe(Store *self, int wait_ms, GError **error);
/* For `doctor`: reachable, writable by this build and, on SQLite, whole. Reads the whole file. */
bool store_check(Store *self, GError **error);

/* The backend, as one user sees it, that a row belongs to. */
typedef struct {
    const char *definition; /* the hash of the resolved definition, never the backend's name */
    const char *user;       /* NULL if shared by everyone */
    /* Registration.number, or 0 for a backend of a config file. Reads ignore it. A write fails with
     * STORE_ERROR_NOT_FOUND once that registration is gone, so it cannot leave an orphan. */
    gint64 registration;
} BackendKey;
