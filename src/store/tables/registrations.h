/* registrations.h: the backends that were added at run time.
 *
 * Writes notify STORE_TOPIC_REGISTRATIONS, and commit with their audit record.
 *
 * Threads: any. */
#pragma once
#include "store/tables/audit_log.h"

typedef enum { REGISTRATION_ORG, REGISTRATION_CHANNEL, REGISTRATION_USER } RegistrationTier;

/* Tier, owner, id and project together are unique. */
typedef struct {
    gint64 number; /* set by the store: rises in order of registration, and is never reused */
    RegistrationTier tier;
    char *owner;           /* the channel or user; NULL in the org tier */
    char *id;              /* the server id */
    char *entry;           /* JSON, as a host's config holds it under that id; sealed at rest */
    char *folder;          /* where it was added from, for relative paths; or NULL */
    char *project;         /* the only folder whose routers serve it; NULL for all */
    bool expand_variables; /* whether ${VAR} in `entry` may be expanded */
    bool allow_private;    /* it may reach private addresses, whatever the config says */
    /* The hash as resolved when added, or NULL. Hashes that other environments resolve it to are
     * learnt from the writes that name this registration in their BackendKey. */
    char *definition;
    gint64 created_at; /* set by the store */
} Registration;

void registration_free(Registration *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Registration, registration_free)

/* For the audit record. A NULL one stands for a command that has no more to say. */
typedef struct {
    AuditActor actor;
    const char *reaches; /* the backend's origin or program, with no secret; or NULL */
} ChangeNote;

/* Borrows `registration`, and sets its `number` and `created_at`. STORE_ERROR_EXISTS on a clash. */
bool registration_add(Store *store, Registration *registration, const ChangeNote *note, GError **error);

/* Stores its `entry` and `definition` again, and sets a new `created_at`: that is how routers tell that they
 * must read it anew. The rows of an earlier definition stay, since its tools' history is carried over from
 * them. STORE_ERROR_NOT_FOUND if it has changed or gone. */
bool registration_update(Store *store, Registration *registration, const ChangeNote *note, GError **error);

GPtrArray *registrations_list(Store *store, GError **error); /* of Registration, oldest first */

/* One transaction also clears its listings, vectors, credentials and all other rows of its
 * definition, unless another registration or a config file uses the same definition.
 * STORE_ERROR_NOT_FOUND if it is gone already. */
bool registration_remove(Store *store, gint64 number, const ChangeNote *note, GError **error);
