#include "ingest/register.h"

#include "backend/oauth/metadata.h"
#include "base/log.h"
#include "ingest/pending_registrations.h"
#include "ingest/pipeline.h"

#define TURN_SECONDS 30
#define FINDABLE_SECONDS 600
#define MAX_PENDING_REGISTRATIONS 1000

typedef struct {
    Ingest *ingest;
    Registration *row;
    RegisterCheck check;
    bool by_user, in_background;
    PendingRegistration *pending;
    StoredListing *listing; /* NULL if it has not listed */
    char *refusal;          /* why it needs a sign-in */
} Registering;

static void registering_free(Registering *self) {
    registration_free(self->row);
    g_clear_pointer(&self->pending, pending_registration_unref);
    g_clear_pointer(&self->listing, stored_listing_free);
    g_free(self->refusal);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Registering, registering_free)

PendingRegistration *pending_registration_ref(PendingRegistration *self) {
    ref_take(&self->refs);
    return self;
}

void pending_registration_unref(PendingRegistration *self) {
    if (!ref_drop(&self->refs))
        return;
    spec_unref(self->spec);
    g_free(self->error);
    g_free(self);
}

bool register_store_failed(GError **error, const GError *cause) {
    g_propagate_prefixed_error(error, g_error_copy(cause), "nothing was changed: ");
    return false;
}

static bool check_agents(const ServerSpec *spec, const Presets *presets, GPtrArray *warnings,
                         GError **error) {
    bool reaches_any = !spec->agents;
    for (size_t i = 0; spec->agents && spec->agents[i]; i++) {
        const Preset *preset = presets_find(presets, spec->agents[i]);
        if (!preset)
            return fail(error, SB_ERROR_INVALID, "\"agents\" names \"%s\", which is no preset",
                        spec->agents[i]);
        if (preset_receives(preset, spec))
            reaches_any = true;
        else
            g_ptr_array_add(
                warnings, g_strdup_printf("preset \"%s\" is not self-serve: only an org server can reach it",
                                          preset->name));
    }
    if (!reaches_any && spec->tier != TIER_ORG)
        g_ptr_array_add(warnings, g_strdup("no preset is left to receive it, so nobody will see it"));
    return true;
}

static bool check_entry(const Registering *a, const ServerSpec *spec, GPtrArray *warnings, GError **error) {
    g_autoptr(Catalog) catalog = ingest_catalog(a->ingest);
    if (spec->tier != TIER_ORG && text_is_blank(spec->owner))
        return fail(error, SB_ERROR_INVALID, "the %s's name is empty", tier_name(spec->tier));
    if (reconcile_is_self(a->ingest, catalog->config, spec))
        return fail(error, SB_ERROR_INVALID, "\"%s\" is Switchboard itself", spec->id);
    if (spec->problem && a->check != REGISTER_CHECK_NONE)
        return fail(error, SB_ERROR_INVALID, "\"%s\" cannot be used: %s", spec->id, spec->problem);
    if (spec->problem && !spec->disabled)
        g_ptr_array_add(warnings, g_strdup(spec->problem));
    if (spec->warning)
        g_ptr_array_add(warnings, g_strdup(spec->warning));
    return check_agents(spec, &catalog->config->presets, warnings, error);
}

static bool check_room_locked(const Registering *a, const ServerSpec *spec, GError **error) {
    const Ingest *self = a->ingest;
    if (reconcile_in_file_locked(self, spec->tier, spec->owner, spec->id))
        return fail(error, SB_ERROR_CONFLICT, "the config file already has a server \"%s\"", spec->id);
    guint owned = 0;
    for (guint i = 0; i < self->registered->len; i++) {
        const Registration *row = ((const Registered *)self->registered->pdata[i])->row;
        if ((Tier)row->tier != spec->tier || g_strcmp0(row->owner, spec->owner) != 0)
            continue;
        if (g_str_equal(row->id, spec->id) && g_strcmp0(row->project, a->row->project) == 0)
            return fail(error, SB_ERROR_CONFLICT, "a server \"%s\" is already registered", spec->id);
        owned++;
    }
    for (guint i = 0; i < self->pending_registrations->len && !a->pending; i++) {
        const PendingRegistration *pending = self->pending_registrations->pdata[i];
        if (pending->error || pending->registered)
            continue;
        if (spec_has_name(pending->spec, spec->tier, spec->owner, spec->id))
            return fail(error, SB_ERROR_CONFLICT, "a server \"%s\" is being added", spec->id);
        owned += spec_has_name(pending->spec, spec->tier, spec->owner, pending->spec->id);
    }
    if (a->by_user && owned >= MAX_SERVERS_PER_USER)
        return fail(error, SB_ERROR_FORBIDDEN, "you have reached the limit of %d servers; remove one first",
                    MAX_SERVERS_PER_USER);
    return true;
}

static bool begin_pending(Registering *a, const ServerSpec *spec, GError **error) {
    Ingest *self = a->ingest;
    LOCK(&self->lock);
    for (guint i = self->pending_registrations->len; i-- > 0;) {
        const PendingRegistration *old = self->pending_registrations->pdata[i];
        if (old->error && (deadline_passed(old->forget_at) ||
                           self->pending_registrations->len >= MAX_PENDING_REGISTRATIONS ||
                           spec_has_name(old->spec, spec->tier, spec->owner, spec->id)))
            g_ptr_array_remove_index(self->pending_registrations, i);
    }
    if (self->pending_registrations->len >= MAX_PENDING_REGISTRATIONS)
        return fail(error, SB_ERROR_UNAVAILABLE, "%d servers are being added already; try again later",
                    MAX_PENDING_REGISTRATIONS);
    if (!check_room_locked(a, spec, error))
        return false;
    a->pending = g_new(PendingRegistration, 1);
    *a->pending = (PendingRegistration){.refs = 1, .spec = spec_ref(spec), .cancel = CANCEL_INIT};
    g_ptr_array_add(self->pending_registrations, pending_registration_ref(a->pending));
    return true;
}

/* With a `failure`, the pending registration stays a while for whoever polls its status. */
static void end_pending(Registering *a, const GError *failure) {
    if (failure && pending_note_is_withdrawn(a->ingest->store, a->pending->spec))
        failure = NULL;
    if (failure)
        pending_note_put(a->ingest->store, a->pending->spec, failure->message);
    LOCK(&a->ingest->lock);
    if (failure) {
        a->pending->error = g_strdup(failure->message);
        a->pending->forget_at = deadline_in(PENDING_NOTE_SECONDS);
    } else {
        g_ptr_array_remove(a->ingest->pending_registrations, a->pending);
    }
}

/* The pending registration's connection ends with it: it would go on writing in the name of no registration.
 */
static void set_contacting(Registering *a, bool contacting) {
    {
        LOCK(&a->ingest->lock);
        a->pending->contacting = contacting;
    }
    reconcile_arrange(a->ingest, NULL);
}

static bool try_backend(Registering *a, GError **error) {
    const ServerSpec *spec = a->pending->spec;

    g_auto(ToolList) listed = {0};
    g_autoptr(GError) cause = NULL;
    set_contacting(a, true);
    bool answered =
        backends_list_tools(a->ingest->backends, spec, NULL, &a->pending->cancel, &listed, &cause);
    set_contacting(a, false);
    if (answered) {
        a->listing = stored_listing_from(&listed);
        return true;
    }
    if (error_is(cause, SB_ERROR_UNAUTHORIZED) && a->check == REGISTER_CHECK_LISTING_OR_SIGN_IN) {
        if (!oauth_metadata_is_published(spec))
            return fail(
                error, SB_ERROR_BROKEN,
                "\"%s\" was not added: %s, and it offers no sign-in; give it the header that holds its key",
                spec->id, cause->message);
        a->refusal = g_strdup(cause->message);
        return true;
    }
    return fail(error, error_is(cause, SB_ERROR_FORBIDDEN) ? SB_ERROR_FORBIDDEN : SB_ERROR_BROKEN,
                "\"%s\" was not added: %s", spec->id, cause->message);
}

/* The listing is stored under the backend's lock, so that no router that hears of the registration starts
 * the backend again. Should that write fail, one of them does. */
static bool write_rows(Registering *a, GError **error) {
    Store *store = a->ingest->store;
    g_autoptr(GError) cause = NULL;
    g_autoptr(StoreLock) lock = indexer_lock(store, a->row->definition, &a->pending->cancel, NULL);
    if (!registration_add(store, a->row, &cause))
        return register_store_failed(error, cause);
    BackendKey key = {a->row->definition, NULL, a->row->number};
    if (a->listing)
        listing_put(store, &key, a->listing, NULL);
    StoredStatus status = {a->refusal ? "sign_in" : "ready", a->refusal, NULL, g_get_real_time()};
    if (a->listing || a->refusal)
        listing_status_put(store, &key, &status, NULL);
    return true;
}

StoreLock *register_take_turn(Ingest *self, GError **error) {
    g_autoptr(GError) cause = NULL;
    g_autoptr(StoreLock) turn = store_lock(self->store, "admission", deadline_in(TURN_SECONDS), &cause);
    if (turn && reconcile_read(self, &cause))
        return g_steal_pointer(&turn);
    register_store_failed(error, cause);
    return NULL;
}

static bool commit(Registering *a, GError **error) {
    Ingest *self = a->ingest;
    g_autoptr(StoreLock) turn = register_take_turn(self, error);
    if (!turn)
        return false;
    const ServerSpec *spec = a->pending->spec;
    if (cancel_requested(&a->pending->cancel) ||
        (a->in_background && pending_note_is_withdrawn(self->store, spec)))
        return fail(error, SB_ERROR_CONFLICT, "adding \"%s\" was cancelled", a->row->id);
    {
        LOCK(&self->lock);
        if (!check_room_locked(a, spec, error))
            return false;
    }
    if (!write_rows(a, error))
        return false;
    pending_note_withdraw(self->store, spec->tier, spec->owner, spec->id);
    reconcile_read(self, NULL); /* if the store has just gone, following it catches up */
    LOCK(&self->lock);
    a->pending->registered = true;
    return true;
}

/* While the model downloads, being findable by its words has to do. */
static void await_findable(Ingest *self, const ServerSpec *spec, Cancel *cancel) {
    for (Deadline deadline = deadline_in(FINDABLE_SECONDS);
         !deadline_passed(deadline) && !cancel_requested(cancel);) {
        bool downloading = models_downloading(self->models);
        LOCK(&self->lock);
        const TrackedBackend *tracked = reconcile_find_locked(self, spec);
        const Server *server = tracked ? tracked->server : NULL;
        if (!self->started || self->stopping || !server || !server->pending ||
            (server->listing && downloading))
            return;
        cond_wait_until(&self->published, &self->lock, deadline_in(0.1));
    }
}

static ServerSpec *current_spec(const Registering *a, GError **error) {
    g_autoptr(Catalog) catalog = ingest_catalog(a->ingest);
    return reconcile_spec(a->row, catalog->config, error);
}

static ServerSpec *register_backend(Registering *a, GError **error) {
    g_autoptr(GError) failure = NULL;
    bool admitted = (a->check == REGISTER_CHECK_NONE || try_backend(a, &failure)) && commit(a, &failure);
    end_pending(a, a->in_background ? failure : NULL);
    if (!admitted) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    return current_spec(a, error);
}

static void registrar_run(void *job) {
    g_autoptr(Registering) a = job;
    g_autoptr(GError) error = NULL;
    g_autoptr(ServerSpec) spec = register_backend(a, &error);
    if (!spec)
        log_warn("%s", error->message);
}

static Registration *copy_row(const Registration *row) {
    Registration copy = {.tier = row->tier,
                         .owner = g_strdup(row->owner),
                         .id = spec_id_for(row->id),
                         .entry = g_strdup(row->entry),
                         .folder = g_strdup(row->folder),
                         .project = g_strdup(row->project),
                         .expand_variables = row->expand_variables,
                         .allow_private = row->allow_private};
    return g_memdup2(&copy, sizeof copy);
}

ServerSpec *ingest_register(Ingest *self, const RegisterRequest *wanted, GPtrArray *warnings,
                            GError **error) {
    g_autoptr(Registering) a = g_new(Registering, 1);
    *a = (Registering){.ingest = self,
                       .row = copy_row(&wanted->row),
                       .check = wanted->check,
                       .by_user = wanted->by_user,
                       .in_background = wanted->in_background};
    g_autoptr(ServerSpec) candidate = current_spec(a, error);
    if (!candidate || !check_entry(a, candidate, warnings, error))
        return NULL;
    a->row->definition = g_strdup(candidate->definition);
    g_autoptr(GError) cause = NULL;
    if (!reconcile_read(self, &cause)) {
        register_store_failed(error, cause);
        return NULL;
    }
    if (!begin_pending(a, candidate, error))
        return NULL;
    if (a->in_background) {
        pending_note_put(self->store, candidate, NULL);
        if (!thread_pool_push(self->registrars, registrar_run, a, &cause)) {
            end_pending(a, cause);
            fail(error, SB_ERROR_UNAVAILABLE, "%s; try again later", cause->message);
            return NULL;
        }
        a = NULL; /* it is the job's */
        return g_steal_pointer(&candidate);
    }
    g_auto(CancelWatch) watch = {0};
    cancel_chain(wanted->cancel, &watch, &a->pending->cancel);
    ServerSpec *spec = register_backend(a, error);
    if (spec && a->check != REGISTER_CHECK_NONE)
        await_findable(self, spec, wanted->cancel);
    return spec;
}

char *ingest_pending_status(Ingest *self, Tier tier, const char *owner, const char *id) {
    char *note = pending_note_get(self->store, tier, owner, id);
    /* A note goes after its registration has come, but the notice of that may still be on its way here. */
    if (!note)
        reconcile_read(self, NULL);
    return note;
}
