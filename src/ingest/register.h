/* register.h: the one way in which backends are added, changed and removed at run time, for the command line,
 * the admin API and users alike.
 *
 * A backend is listed before anything is written, so a failure leaves nothing behind. Checks run side
 * by side, and the writes that follow take turns among all processes of the store.
 *
 * Threads: any; calls block. */
#pragma once
#include "ingest/entry_change.h"
#include "ingest/ingest.h"
#include "ingest/reconcile.h"
#include "store/tables/registrations.h"

#define MAX_SERVERS_PER_USER 20 /* that users may add for themselves */

typedef enum {
    REGISTER_CHECK_LISTING,            /* it must list its tools */
    REGISTER_CHECK_LISTING_OR_SIGN_IN, /* or answer 401 and publish how to sign in */
    REGISTER_CHECK_NONE,               /* it is not contacted, and may have variables that are unset here */
} RegisterCheck;

typedef struct {
    Registration row; /* borrowed; its `id` may be any name, and its `definition` is ignored */
    RegisterCheck check;
    AuditActor actor;
    bool by_user;       /* counts toward MAX_SERVERS_PER_USER */
    bool in_background; /* return after the checks that need no backend; ingest_statuses tells the rest */
    Cancel *cancel;     /* gives up, unless it is in the background */
} RegisterRequest;

/* Gives the backend's spec and, if the Ingest has started, returns once its tools are findable. Adds to
 * `warnings` (of text). SB_ERROR_CONFLICT if the name is taken, SB_ERROR_BROKEN if the backend did not list,
 * and a STORE_ERROR if the store is unavailable. */
ServerSpec *ingest_register(Ingest *self, const RegisterRequest *wanted, GPtrArray *warnings, GError **error);

/* For registering many of a command's at once, with REGISTER_CHECK_NONE. An open batch has the turn to write,
 * and the Ingest learns of them all when it is closed. */
typedef struct RegisterBatch RegisterBatch;
RegisterBatch *register_batch_open(Ingest *ingest, GError **error);
/* Gives the row as stored, and fails as ingest_register does. */
Registration *register_batch_add(RegisterBatch *self, const Registration *row, GPtrArray *warnings,
                                 GError **error);
void register_batch_close(RegisterBatch *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RegisterBatch, register_batch_close)

typedef struct {
    Tier tier;
    const char *owner, *id;
    EntryChange change;
    AuditActor actor;
    bool by_user; /* so it must be a server that they added */
    Cancel *cancel;
} ChangeRequest;

/* Changes a registration in place. The old entry serves until the new one has listed its tools, and its calls
 * in flight end as they would have. Gives and fails as ingest_register and ingest_unregister do. */
ServerSpec *ingest_change(Ingest *self, const ChangeRequest *wanted, GPtrArray *warnings, GError **error);

/* The status, as JSON, of an addition that any replica is making in the background, or that failed there.
 * After NULL, ingest_statuses knows of one that has succeeded. The caller frees it. */
char *ingest_pending_status(Ingest *self, Tier tier, const char *owner, const char *id);

/* Removes a registration with all that is stored for it, or cancels a pending registration. Of two with the
 * name, the one that applies in this folder goes. SB_ERROR_CONFLICT if it is the config file's. A NULL
 * `actor` is a command. */
bool ingest_unregister(Ingest *self, Tier tier, const char *owner, const char *name, const AuditActor *actor,
                       GError **error);
