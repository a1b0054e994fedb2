#include "ingest/status.h"

#include "base/json/writer.h"
#include "config/secrets.h"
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
    if (text_is_blank(text))
        return;
    g_free(*place);
    *place = secrets_mask(spec, text);
}

/* What this process has seen of the backend counts first, and else what the last to try it stored. */
static void add_health(Status *status, Ingest *self) {
    const ServerSpec *spec = status->spec;
    g_auto(BackendHealth) health = backends_health(self->backends, spec, status->server->user);
    g_autoptr(StoredStatus) stored = NULL;
    BackendKey key = {spec->definition, status->server->user, spec->registration};
    if (health.state == BACKEND_IDLE && !health.error && !status->error)
        listing_status_get(self->store, &key, &stored, NULL);
    replace_text(&status->error, spec, stored ? stored->error : health.error);
    replace_text(&status->stderr_tail, spec, stored ? stored->stderr_tail : health.stderr_tail);
    if (status->state == STATUS_STARTING)
        return;
    if (stored ? g_str_equal(stored->state, "sign_in") : health.state == BACKEND_SIGN_IN)
        status->state = STATUS_SIGN_IN;
    else if (stored ? g_str_equal(stored->state, "down") : health.state == BACKEND_DOWN)
        status->state = STATUS_DOWN;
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
            add_health(status, self);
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
    if (self->listed_at) {
        g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(self->listed_at / G_USEC_PER_SEC);
        g_autofree char *text = g_date_time_format_iso8601(time);
        write_string(out, "listed_at", text);
    }
    if (spec->by_user)
        write_bool(out, "added_by_user", true);
    if (self->concealed)
        return;
    write_string(out, "error", self->error);
    write_string(out, "stderr", self->stderr_tail);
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
