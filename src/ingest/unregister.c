/* Removing a registration, or cancelling its pending registration. See register.h. */
#include "ingest/pending_registrations.h"
#include "ingest/pipeline.h"

/* Its number, or 0. One that belongs to another project counts only if it alone has the name. */
static gint64 find_registration_locked(const Ingest *self, Tier tier, const char *owner, const char *id,
                                       guint *elsewhere) {
    const Registration *here = NULL;
    const Registration *other = NULL;
    for (guint i = 0; i < self->registered->len; i++) {
        const Registration *row = ((const Registered *)self->registered->pdata[i])->row;
        if ((Tier)row->tier != tier || g_strcmp0(row->owner, owner) != 0 || !g_str_equal(row->id, id))
            continue;
        if (row->project && !g_str_equal(row->project, self->folder)) {
            other = row;
            ++*elsewhere;
        } else if (!here || row->project) {
            here = row;
        }
    }
    return here ? here->number : other && *elsewhere == 1 ? other->number : 0;
}

static PendingRegistration *take_pending_locked(Ingest *self, Tier tier, const char *owner, const char *id) {
    for (guint i = 0; i < self->pending_registrations->len; i++)
        if (spec_has_name(((const PendingRegistration *)self->pending_registrations->pdata[i])->spec, tier,
                          owner, id))
            return g_ptr_array_steal_index(self->pending_registrations, i);
    return NULL;
}

bool ingest_unregister(Ingest *self, Tier tier, const char *owner, const char *name, GError **error) {
    g_autofree char *id = spec_id_for(name);
    g_autoptr(StoreLock) turn = register_take_turn(self, error);
    if (!turn)
        return false;
    guint elsewhere = 0;
    pthread_mutex_lock(&self->lock);
    gint64 number = find_registration_locked(self, tier, owner, id, &elsewhere);
    bool in_file = reconcile_in_file_locked(self, tier, owner, id);
    PendingRegistration *pending = take_pending_locked(self, tier, owner, id);
    pthread_mutex_unlock(&self->lock);

    bool noted = pending_note_withdraw(self->store, tier, owner, id);
    if (!number && !pending && !noted) {
        if (in_file)
            return fail(error, SB_ERROR_CONFLICT, "\"%s\" comes from the config file; remove it there", id);
        if (elsewhere)
            return fail(error, SB_ERROR_CONFLICT,
                        "%u projects have a server \"%s\"; remove it from its folder", elsewhere, id);
        return fail(error, SB_ERROR_NOT_FOUND, "no server \"%s\" is registered in the %s tier", id,
                    tier_name(tier));
    }
    if (pending) {
        cancel_request(&pending->cancel);
        pending_registration_unref(pending);
    }
    g_autoptr(GError) cause = NULL;
    if (number && !registration_remove(self->store, number, &cause))
        return register_store_failed(error, cause);
    reconcile_read(self, NULL);
    return true;
}
