#include "ingest/status.h"

#include "base/json/writer.h"
#include "config/secrets.h"
#include "ingest/health.h"
#include "ingest/pipeline.h"
#include "ingest/publish.h"

#define SETTLE_CHECK_SECONDS 0.01

static void status_free(void *data) {
    Status *self = data;
    spec_unref(self->spec);
    g_clear_pointer(&self->server, server_unref);
    g_free(self->project);
    g_free(self->error);
    g_free(self->stderr_tail);
    g_clear_pointer(&self->troubles, g_ptr_array_unref);
    g_free(self);
}

/* NULL if the query leaves it out. */
static Status *add_status(GPtrArray *all, const StatusQuery *query, const ServerSpec *spec,
                          StatusState state) {
    if ((query->id && !g_str_equal(query->id, spec->id)) ||
        (query->one_owner && (spec->tier != query->tier || g_strcmp0(spec->owner, query->owner) != 0)))
        return NULL;
    Status *status = g_new(Status, 1);
    *status = (Status){.spec = spec_ref(spec), .state = state};
    g_ptr_array_add(all, status);
    return status;
}

static const TrackedBackend *seen_by(const TrackedBackend *shared, const char *user) {
    if (shared->spec->tier == TIER_USER)
        user = shared->spec->owner;
    for (guint i = 0; user && i < shared->personal->len; i++) {
        const TrackedBackend *personal = shared->personal->pdata[i];
        if (personal->server && g_str_equal(personal->user, user))
            return personal;
    }
    return shared;
}

static StatusState state_of(const Server *server) {
    if (server->spec->disabled)
        return STATUS_DISABLED;
    if (server->listing)
        return server->pending ? STATUS_INDEXING : STATUS_READY;
    return server->pending ? STATUS_STARTING : STATUS_DOWN;
}

static void add_served_locked(GPtrArray *all, Ingest *self, const StatusQuery *query) {
    g_autoptr(GHashTable) projects = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < self->registered->len; i++) {
        Registration *row = ((const Registered *)self->registered->pdata[i])->row;
        g_hash_table_insert(projects, &row->number, row->project);
    }
    for (guint i = 0; i < self->all_backends->len; i++) {
        const TrackedBackend *tracked = seen_by(self->all_backends->pdata[i], query->user);
        Status *status = add_status(all, query, tracked->spec, state_of(tracked->server));
        if (!status)
            continue;
        status->server = server_ref(tracked->server);
        status->in_file = !tracked->spec->registration;
        status->project = g_strdup(g_hash_table_lookup(projects, &tracked->spec->registration));
        status->error = g_strdup(tracked->error);
        status->listed_at = tracked->listed_at;
    }
}

static void add_unserved_locked(GPtrArray *all, Ingest *self, const StatusQuery *query) {
    for (guint i = 0; i < self->registered->len; i++) {
        const Registered *r = self->registered->pdata[i];
        StatusState state = r->state == REGISTERED_OVERRIDDEN ? STATUS_OVERRIDDEN : STATUS_OTHER_PROJECT;
        Status *status =
            r->spec && r->state != REGISTERED_SERVED ? add_status(all, query, r->spec, state) : NULL;
        if (status)
            status->project = g_strdup(r->row->project);
    }
    for (guint i = 0; i < self->pending_registrations->len; i++) {
        const PendingRegistration *pending = self->pending_registrations->pdata[i];
        if (pending->registered || (pending->error && deadline_passed(pending->forget_at)))
            continue;
        Status *status =
            add_status(all, query, pending->spec, pending->error ? STATUS_FAILED : STATUS_STARTING);
        if (status)
            status->error = g_strdup(pending->error);
    }
}

static void replace_text(char **place, const ServerSpec *spec, const char *text) {
    char *masked = text_is_blank(text) ? NULL : secrets_mask(spec, text);
    g_free(*place);
    *place = masked;
}

/* Entries with one definition share their rows in the store, though each may have a sign-in of its own. */
static bool has_sibling(Ingest *self, const ServerSpec *spec) {
    LOCK(&self->lock);
    for (guint i = 0; spec->url && i < self->all_backends->len; i++) {
        const ServerSpec *other = ((const TrackedBackend *)self->all_backends->pdata[i])->spec;
        if (g_str_equal(other->definition, spec->definition) && !g_str_equal(other->id, spec->id))
            return true;
    }
    return false;
}

/* The store may be behind, or away. */
static void add_own_sighting(GPtrArray *sightings, Ingest *self, const ServerSpec *spec, const char *user) {
    g_autoptr(StoredStatus) own = health_observe(self, spec, user);
    const StoredStatus *stored = stored_status_of(sightings, user);
    if (!own || (stored && stored->updated_at > own->updated_at && !has_sibling(self, spec)))
        return;
    g_ptr_array_remove(sightings, (void *)stored);
    g_ptr_array_add(sightings, g_steal_pointer(&own));
}

static int newest_first(const void *a, const void *b) {
    gint64 first = (*(StoredStatus *const *)a)->updated_at;
    gint64 second = (*(StoredStatus *const *)b)->updated_at;
    return (first < second) - (first > second);
}

/* Of StoredStatus, newest first: everyone's, and `user`'s or else every user's. */
static GPtrArray *gather_sightings(Ingest *self, const ServerSpec *spec, const char *user, bool of_all) {
    BackendKey key = {spec->definition, user, spec->registration};
    GPtrArray *all = spec->problem ? NULL : listing_statuses_get(self->store, &key, NULL);
    if (!all)
        all = g_ptr_array_new_with_free_func((GDestroyNotify)stored_status_free);
    for (guint i = all->len; i-- > 0;) {
        const char *whose = ((const StoredStatus *)all->pdata[i])->user;
        if (whose && (spec->shared || (!of_all && g_strcmp0(whose, user) != 0)))
            g_ptr_array_remove_index(all, i);
    }
    add_own_sighting(all, self, spec, NULL);
    if (user && !spec->shared && !spec->problem)
        add_own_sighting(all, self, spec, user);
    g_ptr_array_sort(all, newest_first);
    return all;
}

static bool is_in_state(const StoredStatus *sighting, const char *state) {
    return sighting && g_str_equal(sighting->state, state);
}

/* The newest, but that a sign-in is one account's matter: another's success does not supply it, and a user
 * who has their own does not need everyone's. Nor does everyone's process speak for a user's own. */
static const StoredStatus *deciding_sighting(const GPtrArray *sightings, const ServerSpec *spec,
                                             const char *user) {
    const StoredStatus *common = stored_status_of(sightings, NULL);
    const StoredStatus *own = user ? stored_status_of(sightings, user) : NULL;
    if (is_in_state(own, "sign_in") || is_in_state(common, "sign_in") ||
        (spec->argv && is_in_state(own, "down")))
        return own ? own : common;
    return sightings->len ? sightings->pdata[0] : NULL;
}

/* Takes them out of `sightings`. */
static void keep_troubles(Status *status, GPtrArray *sightings) {
    for (guint i = sightings->len; i-- > 0;) {
        StoredStatus *sighting = sightings->pdata[i];
        if (!sighting->user || is_in_state(sighting, "ready"))
            continue;
        replace_text(&sighting->error, status->spec, sighting->error);
        replace_text(&sighting->stderr_tail, status->spec, sighting->stderr_tail);
        if (!status->troubles)
            status->troubles = g_ptr_array_new_with_free_func((GDestroyNotify)stored_status_free);
        g_ptr_array_insert(status->troubles, 0, g_ptr_array_steal_index(sightings, i));
    }
}

static void add_health(Status *status, Ingest *self, const StatusQuery *query) {
    const ServerSpec *spec = status->spec;
    const char *user = spec->tier == TIER_USER ? spec->owner : query->user;
    g_autoptr(GPtrArray) sightings = gather_sightings(self, spec, user, !user && !query->for_no_user);
    const StoredStatus *deciding = deciding_sighting(sightings, spec, user);
    bool failing = deciding && !is_in_state(deciding, "ready");
    /* Without a listing it is of no use here, however well it has served elsewhere. */
    if (deciding && (failing || status->server->listing)) {
        replace_text(&status->error, spec, deciding->error);
        replace_text(&status->stderr_tail, spec, deciding->stderr_tail);
        status->seen_at = deciding->updated_at;
    }
    if (!status->stderr_tail && (status->state == STATUS_STARTING || !failing)) {
        g_auto(BackendHealth) health = backends_health(self->backends, spec, status->server->user);
        if (status->state == STATUS_STARTING || health.state != BACKEND_DOWN)
            replace_text(&status->stderr_tail, spec, health.stderr_tail);
    }
    if (failing && status->state != STATUS_STARTING) {
        status->state = is_in_state(deciding, "sign_in") ? STATUS_SIGN_IN : STATUS_DOWN;
        status->for_some =
            !user && deciding->user && !is_in_state(stored_status_of(sightings, NULL), deciding->state);
    }
    if (!user)
        keep_troubles(status, sightings);
}

GPtrArray *ingest_statuses(Ingest *self, const StatusQuery *query) {
    GPtrArray *all = g_ptr_array_new_with_free_func(status_free);
    {
        LOCK(&self->lock);
        if (self->dirty)
            publish_now_locked(self);
        add_served_locked(all, self, query);
        add_unserved_locked(all, self, query);
    }
    for (guint i = 0; i < all->len; i++) {
        Status *status = all->pdata[i];
        if (status->server && status->state != STATUS_DISABLED)
            add_health(status, self, query);
    }
    return all;
}

const char *status_state_name(StatusState state) {
    return NAMES("starting", "indexing", "ready", "down", "sign_in", "failed", "disabled", "overridden",
                 "other_project")[state];
}

size_t status_tool_count(const Status *self) {
    const Listing *listing = self->server ? self->server->listing : NULL;
    size_t count = 0;
    for (size_t i = 0; listing && i < listing->count; i++)
        count += listing->tools[i].status == TOOL_ADMITTED && !self->server->policies[i].hidden;
    return count;
}

static void write_date(GString *out, const char *key, gint64 micros) {
    g_autoptr(GDateTime) time = micros ? g_date_time_new_from_unix_utc(micros / G_USEC_PER_SEC) : NULL;
    g_autofree char *text = time ? g_date_time_format_iso8601(time) : NULL;
    write_string(out, key, text);
}

static void write_troubles(GString *out, const GPtrArray *troubles) {
    write_array(out, "failing_for");
    for (guint i = 0; i < troubles->len; i++) {
        const StoredStatus *trouble = troubles->pdata[i];
        write_object(out, NULL);
        write_string(out, "user", trouble->user);
        write_string(out, "state", trouble->state);
        write_date(out, "seen_at", trouble->updated_at);
        write_string(out, "error", trouble->error);
        write_string(out, "stderr", trouble->stderr_tail);
        write_object_end(out);
    }
    write_array_end(out);
}

void status_write(const Status *self, GString *out) {
    const ServerSpec *spec = self->spec;
    g_autofree char *target = self->concealed ? NULL : secrets_safe_target(spec);
    write_string(out, "server_id", spec->id);
    write_string(out, "state", status_state_name(self->state));
    write_int(out, "tools", (gint64)status_tool_count(self));
    write_string(out, "transport", transport_name(spec->transport));
    write_string(out, "target", target);
    write_string(out, "source", self->in_file ? "config" : "registered");
    write_string(out, "tier", tier_name(spec->tier));
    write_string(out, tier_name(spec->tier), spec->owner);
    write_string(out, "project", self->project);
    if (spec->agents) {
        write_array(out, "agents");
        for (size_t i = 0; spec->agents[i]; i++)
            write_string(out, NULL, spec->agents[i]);
        write_array_end(out);
    }
    write_date(out, "listed_at", self->listed_at);
    write_date(out, "seen_at", self->seen_at);
    if (spec->by_user)
        write_bool(out, "added_by_user", true);
    if (self->concealed)
        return;
    write_string(out, "error", self->error);
    write_string(out, "stderr", self->stderr_tail);
    if (self->for_some)
        write_bool(out, "only_for_users", true);
    if (self->troubles)
        write_troubles(out, self->troubles);
}

void ingest_refresh_all(Ingest *self, const char *user) {
    LOCK(&self->lock);
    for (guint i = 0; i < self->all_backends->len; i++)
        tracked_request_locked(self, (TrackedBackend *)seen_by(self->all_backends->pdata[i], user), TASK_LIST,
                               false);
}

static bool is_settled_locked(Ingest *self, bool downloading) {
    for (TrackedIter it = {.ingest = self}; tracked_next_locked(&it);)
        if (it.tracked->with_lister || it.tracked->with_indexer ||
            (!downloading && tracked_is_pending_locked(self, it.tracked)))
            return false;
    return true;
}

bool ingest_settle(Ingest *self, Deadline deadline) {
    for (;;) {
        bool downloading = models_downloading(self->models);
        LOCK(&self->lock);
        if (is_settled_locked(self, downloading)) {
            publish_now_locked(self);
            return true;
        }
        if (deadline_passed(deadline))
            return false;
        cond_wait_until(&self->published, &self->lock, deadline_in(SETTLE_CHECK_SECONDS));
    }
}

void statuses_write(const GPtrArray *statuses, GString *out) {
    write_array(out, "backends");
    for (guint i = 0; i < statuses->len; i++) {
        write_object(out, NULL);
        status_write(statuses->pdata[i], out);
        write_object_end(out);
    }
    write_array_end(out);
}
