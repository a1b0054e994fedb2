#include "ingest/register.h"

#include "backend/oauth/metadata.h"
#include "base/log.h"
#include "config/secrets.h"
#include "ingest/indexer.h"
#include "ingest/lister.h"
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
    bool in_place; /* `row` is registered already, and has a new entry */
    AuditActor actor;
    GStringChunk *strings; /* of the actor, since a job in the background outlives its request */
    PendingRegistration *pending;
    StoredListing *listing; /* NULL if it has not listed */
    char *refusal;          /* why it needs a sign-in */
} Registering;

static void registering_free(Registering *self) {
    g_clear_pointer(&self->row, registration_free);
    g_clear_pointer(&self->pending, pending_registration_unref);
    g_clear_pointer(&self->listing, stored_listing_free);
    g_free(self->refusal);
    g_string_chunk_free(self->strings);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Registering, registering_free)

/* Passes on a store's error, saying that nothing was changed. Always false. */
static bool register_store_failed(GError **error, const GError *cause) {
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

static bool check_entry(const Registering *job, const ServerSpec *spec, GPtrArray *warnings, GError **error) {
    g_autoptr(Catalog) catalog = ingest_catalog(job->ingest);
    if (spec->tier != TIER_ORG && text_is_blank(spec->owner))
        return fail(error, SB_ERROR_INVALID, "the %s's name is empty", tier_name(spec->tier));
    if (reconcile_is_self(job->ingest, catalog->config, spec))
        return fail(error, SB_ERROR_INVALID, "\"%s\" is Switchboard itself", spec->id);
    if (spec->problem && job->check != REGISTER_CHECK_NONE)
        return fail(error, SB_ERROR_INVALID, "\"%s\" cannot be used: %s", spec->id, spec->problem);
    if (spec->problem && !spec->disabled)
        g_ptr_array_add(warnings, g_strdup(spec->problem));
    if (spec->warning)
        g_ptr_array_add(warnings, g_strdup(spec->warning));
    return check_agents(spec, &catalog->config->presets, warnings, error);
}

static bool spec_has_name(const ServerSpec *spec, Tier tier, const char *owner, const char *id) {
    return spec->tier == tier && g_strcmp0(spec->owner, owner) == 0 && g_str_equal(spec->id, id);
}

static bool is_in_file_locked(const Ingest *self, Tier tier, const char *owner, const char *id) {
    for (guint i = 0; i < self->config->servers->len; i++)
        if (spec_has_name(self->config->servers->pdata[i], tier, owner, id))
            return true;
    return false;
}

static bool check_room_locked(const Registering *job, const ServerSpec *spec, GError **error) {
    const Ingest *self = job->ingest;
    if (is_in_file_locked(self, spec->tier, spec->owner, spec->id))
        return fail(error, SB_ERROR_CONFLICT, "the config file already has a server \"%s\"", spec->id);
    guint owned = 0;
    for (guint i = 0; i < self->registered->len; i++) {
        const Registration *row = ((const Registered *)self->registered->pdata[i])->row;
        if ((Tier)row->tier != spec->tier || g_strcmp0(row->owner, spec->owner) != 0)
            continue;
        if (g_str_equal(row->id, spec->id) && g_strcmp0(row->project, job->row->project) == 0)
            return fail(error, SB_ERROR_CONFLICT, "a server \"%s\" is already registered", spec->id);
        owned++;
    }
    for (guint i = 0; i < self->pending_registrations->len && !job->pending; i++) {
        const PendingRegistration *pending = self->pending_registrations->pdata[i];
        if (pending->error || pending->registered)
            continue;
        if (spec_has_name(pending->spec, spec->tier, spec->owner, spec->id))
            return fail(error, SB_ERROR_CONFLICT, "a server \"%s\" is being added", spec->id);
        owned += spec_has_name(pending->spec, spec->tier, spec->owner, pending->spec->id);
    }
    if (job->by_user && owned >= MAX_SERVERS_PER_USER)
        return fail(error, SB_ERROR_FORBIDDEN, "you have reached the limit of %d servers; remove one first",
                    MAX_SERVERS_PER_USER);
    return true;
}

static bool begin_pending(Registering *job, const ServerSpec *spec, GError **error) {
    Ingest *self = job->ingest;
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
    if (!job->in_place && !check_room_locked(job, spec, error))
        return false;
    job->pending = g_new(PendingRegistration, 1);
    *job->pending = (PendingRegistration){
        .refs = 1, .spec = spec_ref(spec), .cancel = CANCEL_INIT, .registered = job->in_place};
    g_ptr_array_add(self->pending_registrations, pending_registration_ref(job->pending));
    return true;
}

/* With a `failure`, the pending registration stays a while for whoever polls its status. */
static void end_pending(Registering *job, const GError *failure) {
    if (failure && pending_note_is_withdrawn(job->ingest->store, job->pending->spec))
        failure = NULL;
    if (failure)
        pending_note_put(job->ingest->store, job->pending->spec, failure->message);
    LOCK(&job->ingest->lock);
    if (failure) {
        job->pending->error = g_strdup(failure->message);
        job->pending->forget_at = deadline_in(PENDING_NOTE_SECONDS);
    } else {
        g_ptr_array_remove(job->ingest->pending_registrations, job->pending);
    }
}

/* The check's connection ends with the check: it would go on writing in the name of no registration. */
static void set_contacting(Registering *job, bool contacting) {
    {
        LOCK(&job->ingest->lock);
        job->pending->contacting = contacting;
    }
    reconcile_arrange(job->ingest, NULL);
}

static bool try_backend(Registering *job, GError **error) {
    const ServerSpec *spec = job->pending->spec;
    const char *done = job->in_place ? "changed" : "added";

    g_auto(ToolList) listed = {0};
    g_autoptr(GError) cause = NULL;
    set_contacting(job, true);
    bool answered =
        backends_list_tools(job->ingest->backends, spec, NULL, &job->pending->cancel, &listed, &cause);
    set_contacting(job, false);
    if (answered) {
        job->listing = stored_listing_from(&listed);
        return true;
    }
    if (error_is(cause, SB_ERROR_UNAUTHORIZED) && job->check == REGISTER_CHECK_LISTING_OR_SIGN_IN) {
        if (!oauth_metadata_is_published(spec))
            return fail(
                error, SB_ERROR_BROKEN,
                "\"%s\" was not %s: %s, and it offers no sign-in; give it the header that holds its key",
                spec->id, done, cause->message);
        job->refusal = g_strdup(cause->message);
        return true;
    }
    return fail(error, error_is(cause, SB_ERROR_FORBIDDEN) ? SB_ERROR_FORBIDDEN : SB_ERROR_BROKEN,
                "\"%s\" was not %s: %s", spec->id, done, cause->message);
}

/* The listing is stored under the backend's lock, so that no router that hears of the registration starts
 * the backend again. Should that write fail, one of them does. */
static bool write_rows(Registering *job, GError **error) {
    Store *store = job->ingest->store;
    g_autoptr(GError) cause = NULL;
    g_autoptr(StoreLock) lock = indexer_lock(store, job->row->definition, &job->pending->cancel, NULL);
    g_autofree char *reaches = secrets_safe_target(job->pending->spec);
    ChangeNote note = {job->actor, reaches};
    if (!(job->in_place ? registration_update : registration_add)(store, job->row, &note, &cause))
        return job->in_place && g_error_matches(cause, STORE_ERROR, STORE_ERROR_NOT_FOUND)
                   ? fail(error, SB_ERROR_CONFLICT, "%s", cause->message)
                   : register_store_failed(error, cause);
    BackendKey key = {job->row->definition, NULL, job->row->number};
    if (job->listing)
        listing_put(store, &key, job->listing, NULL);
    StoredStatus status = {job->refusal ? "sign_in" : "ready", job->refusal, NULL, g_get_real_time(), NULL};
    if (job->listing || job->refusal)
        listing_status_put(store, &key, &status, NULL);
    return true;
}

/* Waits for the turn to change registrations, among all processes, and reads the current ones. */
static StoreLock *register_take_turn(Ingest *self, GError **error) {
    g_autoptr(GError) cause = NULL;
    g_autoptr(StoreLock) turn = store_lock(self->store, "admission", deadline_in(TURN_SECONDS), &cause);
    if (turn && reconcile_read(self, &cause))
        return g_steal_pointer(&turn);
    register_store_failed(error, cause);
    return NULL;
}

static bool commit(Registering *job, GError **error) {
    Ingest *self = job->ingest;
    g_autoptr(StoreLock) turn = register_take_turn(self, error);
    if (!turn)
        return false;
    const ServerSpec *spec = job->pending->spec;
    if (cancel_requested(&job->pending->cancel) ||
        (job->in_background && pending_note_is_withdrawn(self->store, spec)))
        return fail(error, SB_ERROR_CONFLICT, "%s \"%s\" was cancelled",
                    job->in_place ? "changing" : "adding", job->row->id);
    {
        LOCK(&self->lock);
        if (!job->in_place && !check_room_locked(job, spec, error))
            return false;
    }
    if (!write_rows(job, error))
        return false;
    pending_note_withdraw(self->store, spec->tier, spec->owner, spec->id);
    reconcile_read(self, NULL); /* if the store has just gone, following it catches up */
    LOCK(&self->lock);
    job->pending->registered = true;
    return true;
}

/* While the model downloads, being findable by its words has to do. */
static void await_findable(Ingest *self, const ServerSpec *spec, Cancel *cancel) {
    for (Deadline deadline = deadline_in(FINDABLE_SECONDS);
         !deadline_passed(deadline) && !cancel_requested(cancel);) {
        bool downloading = models_downloading(self->models);
        LOCK(&self->lock);
        const TrackedBackend *tracked = tracked_find_locked(self, spec);
        const Server *server = tracked ? tracked->server : NULL;
        if (!self->started || self->stopping || !server || !server->pending ||
            (server->listing && downloading))
            return;
        cond_wait_until(&self->published, &self->lock, deadline_in(0.1));
    }
}

static ServerSpec *current_spec(const Registering *job, GError **error) {
    g_autoptr(Catalog) catalog = ingest_catalog(job->ingest);
    return reconcile_spec(job->row, catalog->config, error);
}

static ServerSpec *register_backend(Registering *job, GError **error) {
    g_autoptr(GError) failure = NULL;
    bool registered =
        (job->check == REGISTER_CHECK_NONE || try_backend(job, &failure)) && commit(job, &failure);
    end_pending(job, job->in_background ? failure : NULL);
    if (!registered) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    return current_spec(job, error);
}

static void registrar_run(void *data) {
    g_autoptr(Registering) job = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(ServerSpec) spec = register_backend(job, &error);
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

/* Takes `row`. */
static Registering *registering_new(Ingest *ingest, Registration *row, const AuditActor *actor) {
    Registering *self = g_new(Registering, 1);
    *self = (Registering){.ingest = ingest, .row = row, .actor = *actor, .strings = g_string_chunk_new(128)};
    audit_actor_copy_strings(&self->actor, self->strings);
    return self;
}

static ServerSpec *register_and_wait(Registering *job, Cancel *cancel, GError **error) {
    g_auto(CancelWatch) watch = {0};
    cancel_chain(cancel, &watch, &job->pending->cancel);
    ServerSpec *spec = register_backend(job, error);
    if (spec && job->check != REGISTER_CHECK_NONE)
        await_findable(job->ingest, spec, cancel);
    return spec;
}

ServerSpec *ingest_register(Ingest *self, const RegisterRequest *wanted, GPtrArray *warnings,
                            GError **error) {
    g_autoptr(Registering) job = registering_new(self, copy_row(&wanted->row), &wanted->actor);
    job->check = wanted->check;
    job->by_user = wanted->by_user;
    job->in_background = wanted->in_background;
    g_autoptr(ServerSpec) candidate = current_spec(job, error);
    if (!candidate || !check_entry(job, candidate, warnings, error))
        return NULL;
    job->row->definition = g_strdup(candidate->definition);
    g_autoptr(GError) cause = NULL;
    if (!reconcile_read(self, &cause)) {
        register_store_failed(error, cause);
        return NULL;
    }
    if (!begin_pending(job, candidate, error))
        return NULL;
    if (job->in_background) {
        pending_note_put(self->store, candidate, NULL);
        if (!thread_pool_push(self->registrars, registrar_run, job, &cause)) {
            end_pending(job, cause);
            fail(error, SB_ERROR_UNAVAILABLE, "%s; try again later", cause->message);
            return NULL;
        }
        job = NULL; /* it is the job's */
        return g_steal_pointer(&candidate);
    }
    return register_and_wait(job, wanted->cancel, error);
}

struct RegisterBatch {
    Ingest *ingest;
    StoreLock *turn;
};

RegisterBatch *register_batch_open(Ingest *ingest, GError **error) {
    RegisterBatch self = {ingest, register_take_turn(ingest, error)};
    return self.turn ? g_memdup2(&self, sizeof self) : NULL;
}

Registration *register_batch_add(RegisterBatch *self, const Registration *row, GPtrArray *warnings,
                                 GError **error) {
    g_autoptr(Registering) job = registering_new(self->ingest, copy_row(row), &(AuditActor){0});
    job->check = REGISTER_CHECK_NONE;
    g_autoptr(ServerSpec) spec = current_spec(job, error);
    if (!spec || !check_entry(job, spec, warnings, error))
        return NULL;
    {
        LOCK(&self->ingest->lock);
        if (!check_room_locked(job, spec, error))
            return NULL;
    }
    job->row->definition = g_strdup(spec->definition);
    g_autofree char *reaches = secrets_safe_target(spec);
    g_autoptr(GError) cause = NULL;
    if (registration_add(self->ingest->store, job->row, &(ChangeNote){job->actor, reaches}, &cause))
        return g_steal_pointer(&job->row);
    if (g_error_matches(cause, STORE_ERROR, STORE_ERROR_EXISTS))
        fail(error, SB_ERROR_CONFLICT, "a server \"%s\" is already registered", spec->id);
    else
        register_store_failed(error, cause);
    return NULL;
}

void register_batch_close(RegisterBatch *self) {
    g_autoptr(StoreLock) turn = self->turn;
    reconcile_read(self->ingest, NULL); /* if the store has just gone, following it catches up */
    g_free(self);
}

char *ingest_pending_status(Ingest *self, Tier tier, const char *owner, const char *id) {
    char *note = pending_note_get(self->store, tier, owner, id);
    /* A note goes after its registration has come, but the notice of that may still be on its way here. */
    if (!note)
        reconcile_read(self, NULL);
    return note;
}

/* Or NULL. One that belongs to another project counts only if it alone has the name. */
static const Registration *find_registration_locked(const Ingest *self, Tier tier, const char *owner,
                                                    const char *id, guint *elsewhere) {
    const Registration *here = NULL;
    const Registration *other = NULL;
    for (guint i = 0; i < self->registered->len; i++) {
        const Registration *row = ((const Registered *)self->registered->pdata[i])->row;
        if ((Tier)row->tier != tier || g_strcmp0(row->owner, owner) != 0 || !g_str_equal(row->id, id))
            continue;
        if (!reconcile_applies_here(self, row)) {
            other = row;
            ++*elsewhere;
        } else if (!here || row->project) {
            here = row;
        }
    }
    return here ? here : *elsewhere == 1 ? other : NULL;
}

/* Says why find_registration_locked found none to `verb`. Always false. */
static bool fail_unregistered(GError **error, const char *verb, Tier tier, const char *id, bool in_file,
                              guint elsewhere) {
    if (in_file)
        return fail(error, SB_ERROR_CONFLICT, "\"%s\" comes from the config file; %s it there", id, verb);
    if (elsewhere)
        return fail(error, SB_ERROR_CONFLICT, "%u projects have a server \"%s\"; %s it from its folder",
                    elsewhere, id, verb);
    return fail(error, SB_ERROR_NOT_FOUND, "no server \"%s\" is registered in the %s tier", id,
                tier_name(tier));
}

/* A copy. The config file's server wins the name, so to change the one behind it would change nothing. */
static Registration *row_to_change(Ingest *self, const ChangeRequest *wanted, GError **error) {
    LOCK(&self->lock);
    guint elsewhere = 0;
    const Registration *row =
        find_registration_locked(self, wanted->tier, wanted->owner, wanted->id, &elsewhere);
    bool in_file = is_in_file_locked(self, wanted->tier, wanted->owner, wanted->id);
    if (!row || in_file) {
        fail_unregistered(error, "change", wanted->tier, wanted->id, in_file, elsewhere);
        return NULL;
    }
    if (wanted->by_user && row->allow_private) {
        fail(error, SB_ERROR_FORBIDDEN, "the operator added \"%s\" for you, and only they can change it",
             row->id);
        return NULL;
    }
    Registration *copy = copy_row(row);
    copy->number = row->number;
    copy->created_at = row->created_at;
    return copy;
}

ServerSpec *ingest_change(Ingest *self, const ChangeRequest *wanted, GPtrArray *warnings, GError **error) {
    g_autoptr(GError) cause = NULL;
    if (!reconcile_read(self, &cause)) {
        register_store_failed(error, cause);
        return NULL;
    }
    Registration *row = row_to_change(self, wanted, error);
    if (!row)
        return NULL;
    g_autoptr(Registering) job = registering_new(self, row, &wanted->actor);
    g_autoptr(ServerSpec) before = current_spec(job, NULL);
    g_autofree char *old_entry = row->entry;
    row->entry = entry_change_apply(&wanted->change, row, error);
    g_autoptr(ServerSpec) candidate = row->entry ? current_spec(job, error) : NULL;
    if (!candidate)
        return NULL;
    job->in_place = true;
    job->check = before && g_str_equal(before->definition, candidate->definition) ? REGISTER_CHECK_NONE
                 : candidate->headers && *candidate->headers                      ? REGISTER_CHECK_LISTING
                                                             : REGISTER_CHECK_LISTING_OR_SIGN_IN;
    row->definition = g_strdup(candidate->definition);
    if (!check_entry(job, candidate, warnings, error) || !begin_pending(job, candidate, error))
        return NULL;
    return register_and_wait(job, wanted->cancel, error);
}

static PendingRegistration *take_pending_locked(Ingest *self, Tier tier, const char *owner, const char *id) {
    for (guint i = 0; i < self->pending_registrations->len; i++)
        if (spec_has_name(((const PendingRegistration *)self->pending_registrations->pdata[i])->spec, tier,
                          owner, id))
            return g_ptr_array_steal_index(self->pending_registrations, i);
    return NULL;
}

bool ingest_unregister(Ingest *self, Tier tier, const char *owner, const char *name, const AuditActor *actor,
                       GError **error) {
    g_autofree char *id = spec_id_for(name);
    g_autoptr(StoreLock) turn = register_take_turn(self, error);
    if (!turn)
        return false;
    guint elsewhere = 0;
    pthread_mutex_lock(&self->lock);
    const Registration *row = find_registration_locked(self, tier, owner, id, &elsewhere);
    gint64 number = row ? row->number : 0;
    bool in_file = is_in_file_locked(self, tier, owner, id);
    PendingRegistration *pending = take_pending_locked(self, tier, owner, id);
    pthread_mutex_unlock(&self->lock);

    bool noted = pending_note_withdraw(self->store, tier, owner, id);
    if (!number && !pending && !noted)
        return fail_unregistered(error, "remove", tier, id, in_file, elsewhere);
    if (pending) {
        cancel_request(&pending->cancel);
        pending_registration_unref(pending);
    }
    g_autoptr(GError) cause = NULL;
    ChangeNote note = {.actor = actor ? *actor : (AuditActor){0}};
    if (number && !registration_remove(self->store, number, &note, &cause))
        return register_store_failed(error, cause);
    reconcile_read(self, NULL);
    return true;
}
