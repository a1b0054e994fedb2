#include "ingest/reconcile.h"

#include "base/address.h"
#include "base/log.h"
#include "config/secrets.h"
#include "config/spec_read.h"
#include "ingest/pipeline.h"
#include "ingest/publish.h"

#include <string.h>

/* Only what a user adds through /servers is stored without leave to reach private addresses. */
static ServerSpec *read_row(const Registration *row, bool allow_private, GError **error) {
    SpecOrigin origin = {.tier = (Tier)row->tier,
                         .owner = row->owner,
                         .registration = row->number,
                         .folder = row->folder,
                         .literal = !row->expand_variables,
                         .by_user = !row->allow_private,
                         .public_only = !row->allow_private && !allow_private};
    return spec_parse(row->id, row->entry, &origin, error);
}

ServerSpec *registration_spec(const Registration *row, GError **error) {
    return read_row(row, false, error);
}

ServerSpec *reconcile_spec(const Registration *row, const Config *config, GError **error) {
    return read_row(row, config->settings.allow_private_urls, error);
}

static void registered_free(void *data) {
    Registered *self = data;
    registration_free(self->row);
    g_clear_pointer(&self->spec, spec_unref);
    g_free(self);
}

bool reconcile_is_self(Ingest *self, const Config *config, const ServerSpec *spec) {
    if (!spec->url)
        return spec_is_switchboard(spec);
    int port = atomic_load(&self->port);
    g_autoptr(GUri) uri = port ? g_uri_parse(spec->url, G_URI_FLAGS_PARSE_RELAXED, NULL) : NULL;
    if (!uri || !g_uri_get_host(uri))
        return false;
    const char *public_url = config->settings.public_url;
    g_autofree char *public_mcp = public_url ? g_strconcat(public_url, "/mcp", NULL) : NULL;
    return g_strcmp0(spec->url, public_mcp) == 0 ||
           (g_uri_get_port(uri) == port && address_is_loopback(g_uri_get_host(uri)));
}

/* False if the name is taken in that tier and owner. */
static bool claim_name(GHashTable *names, const ServerSpec *spec) {
    return g_hash_table_add(
        names, g_strdup_printf("%d %s %s", spec->tier, spec->id, spec->owner ? spec->owner : ""));
}

/* How many folders are nearer than the row's; -1 if it does not apply here. A host also uses a project's
 * entries below the root of its repository, so imported ones apply there too. */
static int distance_to(const Ingest *self, const Registration *row) {
    int i = 0;
    for (; self->project_folders[i]; i++)
        if (g_strcmp0(row->project, self->project_folders[i]) == 0)
            return !i || span_get(span_of(row->entry), IMPORTED_KEY).data ? i : -1;
    return row->project ? -1 : i;
}

bool reconcile_applies_here(const Ingest *self, const Registration *row) {
    return distance_to(self, row) >= 0;
}

/* The file wins a name, then the nearest project's registration, then the one for all projects. */
static void decide_states(Ingest *self) {
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < self->config->servers->len; i++)
        claim_name(names, self->config->servers->pdata[i]);
    for (int distance = -1; distance <= (int)g_strv_length(self->project_folders); distance++) {
        for (guint i = 0; i < self->registered->len; i++) {
            Registered *r = self->registered->pdata[i];
            if (!r->spec || distance_to(self, r->row) != distance)
                continue;
            r->state = distance < 0                 ? REGISTERED_ELSEWHERE
                       : claim_name(names, r->spec) ? REGISTERED_SERVED
                                                    : REGISTERED_OVERRIDDEN;
        }
    }
}

static void keep_visible(GPtrArray *specs, const Config *config, const Caller *caller) {
    GPtrArray *servers = g_ptr_array_new_with_free_func((GDestroyNotify)server_unref);
    for (guint i = 0; i < specs->len; i++)
        g_ptr_array_add(servers, server_new(specs->pdata[i], NULL, NULL, false, config));
    g_autoptr(Catalog) catalog = catalog_new(config, servers, NULL);
    g_autoptr(Scope) scope = scope_new(catalog, caller);
    g_ptr_array_set_size(specs, 0);
    for (size_t i = 0; i < scope->count; i++)
        g_ptr_array_add(specs, spec_ref(scope->servers[i]->spec));
}

static void add_unless_self(Ingest *self, GPtrArray *specs, const ServerSpec *spec) {
    if (!reconcile_is_self(self, self->config, spec))
        g_ptr_array_add(specs, spec_ref(spec));
    else if (tracked_find_locked(self, spec))
        log_warn("server \"%s\": skipped, because it is this Switchboard itself", spec->id);
}

static GPtrArray *served_specs_locked(Ingest *self) {
    GPtrArray *specs = g_ptr_array_new_with_free_func((GDestroyNotify)spec_unref);
    for (guint i = 0; i < self->config->servers->len; i++)
        add_unless_self(self, specs, self->config->servers->pdata[i]);
    decide_states(self);
    for (guint i = 0; i < self->registered->len; i++) {
        const Registered *r = self->registered->pdata[i];
        if (r->spec && r->state == REGISTERED_SERVED)
            add_unless_self(self, specs, r->spec);
    }
    return specs;
}

/* `leaving` may be NULL. */
static void declare_backends(Ingest *self, const GPtrArray *specs, const GPtrArray *leaving) {
    g_autoptr(GPtrArray) declared = g_ptr_array_new_with_free_func((GDestroyNotify)spec_unref);
    for (guint i = 0; leaving && i < leaving->len; i++)
        g_ptr_array_add(declared, spec_ref(leaving->pdata[i]));
    for (guint i = 0; i < specs->len; i++)
        g_ptr_array_add(declared, spec_ref(specs->pdata[i]));
    {
        LOCK(&self->lock);
        for (guint i = 0; i < self->pending_registrations->len; i++) {
            const PendingRegistration *pending = self->pending_registrations->pdata[i];
            if (pending->contacting)
                g_ptr_array_add(declared, spec_ref(pending->spec));
        }
    }
    backends_configure(self->backends, self->config, declared);
}

/* An edit that leaves the definition alone, such as to `agents`, must not make the tools vanish a moment. */
static void inherit(TrackedBackend *tracked, const TrackedBackend *earlier) {
    if (!earlier || !earlier->listing || tracked->spec->disabled)
        return;
    tracked->listing = listing_ref(earlier->listing);
    tracked->embedded = earlier->embedded;
    tracked->awaited = false;
}

/* The same backend as it was before it got a new secret, and with that a new definition. */
static TrackedBackend *find_predecessor(const GPtrArray *before, const ServerSpec *spec) {
    for (guint i = 0; spec->registration && !spec->problem && i < before->len; i++) {
        TrackedBackend *tracked = before->pdata[i];
        const ServerSpec *old = tracked->spec;
        if (old->registration != spec->registration || !g_str_equal(old->id, spec->id) ||
            old->tier != spec->tier || g_strcmp0(old->owner, spec->owner) != 0)
            continue;
        g_autofree char *old_target = secrets_safe_target(old);
        g_autofree char *target = secrets_safe_target(spec);
        return g_str_equal(old_target, target) ? tracked : NULL;
    }
    return NULL;
}

/* The TrackedBackend that there is for `spec`, or a new one. */
static TrackedBackend *tracked_for_locked(Ingest *self, const GPtrArray *before, const ServerSpec *spec) {
    TrackedBackend *earlier = tracked_find_locked(self, spec);
    if (earlier && g_str_equal(earlier->spec->fingerprint, spec->fingerprint) &&
        earlier->spec->disabled == spec->disabled)
        return tracked_ref(earlier);
    TrackedBackend *tracked = tracked_new(self, spec, NULL);
    tracked->awaited = !spec->disabled;
    inherit(tracked, earlier ? earlier : find_predecessor(before, spec));
    tracked->unsaved = !earlier && tracked->listing; /* under this definition */
    tracked_request_locked(self, tracked, TASK_LOAD, true);
    request_sync_locked(self, SYNC_LISTINGS | (spec->registration ? 0 : SYNC_KEEP));
    return tracked;
}

/* Gives the TrackedBackends that are no longer wanted. */
static GPtrArray *replace_tracked_locked(Ingest *self, const GPtrArray *specs) {
    g_autoptr(GPtrArray) before = self->all_backends;
    self->all_backends = g_ptr_array_new_full(specs->len, (GDestroyNotify)tracked_unref);
    GHashTable *by_backend = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < specs->len; i++) {
        TrackedBackend *tracked = tracked_for_locked(self, before, specs->pdata[i]);
        g_ptr_array_add(self->all_backends, tracked);
        g_hash_table_insert(by_backend, tracked_name(tracked->spec), tracked);
    }
    g_hash_table_unref(self->by_backend);
    self->by_backend = by_backend;

    GPtrArray *gone = g_ptr_array_new_with_free_func((GDestroyNotify)tracked_unref);
    for (guint i = 0; i < before->len; i++) {
        TrackedBackend *tracked = before->pdata[i];
        if (tracked_find_locked(self, tracked->spec) == tracked)
            continue;
        g_ptr_array_add(gone, tracked_ref(tracked));
        g_ptr_array_extend_and_steal(gone, tracked->personal);
        tracked->personal = g_ptr_array_new_with_free_func((GDestroyNotify)tracked_unref);
    }
    return gone;
}

static void parse_registered(Registered *self, const Config *config) {
    g_autoptr(GError) error = NULL;
    g_clear_pointer(&self->spec, spec_unref);
    self->spec = reconcile_spec(self->row, config, &error);
    if (!self->spec)
        log_warn("the registered server \"%s\" is skipped: %s", self->row->id, error->message);
}

/* Takes the rows out of `rows`. One that has changed has another date, so the rest are not parsed again.
 * Both lists rise by number. */
static GPtrArray *adopt_rows(const Ingest *self, GPtrArray *rows) {
    const GPtrArray *known = self->registered;
    GPtrArray *registered = g_ptr_array_new_full(rows->len, registered_free);
    g_ptr_array_set_free_func(rows, NULL);
    for (guint i = 0, place = 0; i < rows->len; i++) {
        Registered *r = g_new0(Registered, 1);
        r->row = rows->pdata[i];
        while (place < known->len && ((const Registered *)known->pdata[place])->row->number < r->row->number)
            place++;
        const Registered *old = place < known->len ? known->pdata[place] : NULL;
        if (old && old->row->number == r->row->number && old->row->created_at == r->row->created_at)
            r->spec = old->spec ? spec_ref(old->spec) : NULL;
        else
            parse_registered(r, self->config);
        g_ptr_array_add(registered, r);
    }
    return registered;
}

/* Which addresses a server may reach is part of its definition, so its connections and listing do not outlast
 * the permission. */
static void adopt_config_locked(Ingest *self, const Config *config) {
    bool changed = config->settings.allow_private_urls != self->config->settings.allow_private_urls;
    config_unref(self->config);
    self->config = config_ref(config);
    for (guint i = 0; changed && i < self->registered->len; i++)
        parse_registered(self->registered->pdata[i], config);
}

/* A rule may be for a server of another project or caller, so all that exist count, served here or not. */
static GStrv serverless_rules_locked(const Ingest *self) {
    g_autoptr(GPtrArray) specs = g_ptr_array_new();
    g_ptr_array_extend(specs, self->config->servers, NULL, NULL);
    for (guint i = 0; i < self->registered->len; i++)
        if (((const Registered *)self->registered->pdata[i])->spec)
            g_ptr_array_add(specs, ((const Registered *)self->registered->pdata[i])->spec);
    return policy_rules_without_server(self->config, specs);
}

static void log_serverless_rules_locked(const Ingest *self, char *const *known) {
    g_auto(GStrv) sentences = serverless_rules_locked(self);
    for (char **text = sentences; *text; text++)
        if (!list_has(known, *text))
            log_warn("%s", *text);
}

static GPtrArray *leaving_locked(const Ingest *self, const GPtrArray *specs) {
    g_autoptr(GHashTable) staying = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < specs->len; i++)
        g_hash_table_add(staying, tracked_name(specs->pdata[i]));
    GPtrArray *leaving = g_ptr_array_new_with_free_func((GDestroyNotify)spec_unref);
    for (guint i = 0; i < self->all_backends->len; i++) {
        const ServerSpec *spec = ((const TrackedBackend *)self->all_backends->pdata[i])->spec;
        g_autofree char *name = tracked_name(spec);
        if (!g_hash_table_contains(staying, name))
            g_ptr_array_add(leaving, spec_ref(spec));
    }
    return leaving;
}

/* Give `config` or `rows` (of Registration), or neither. */
static void arrange(Ingest *self, const Config *config, GPtrArray *rows) {
    LOCK(&self->arranging);
    GPtrArray *registered = rows ? adopt_rows(self, rows) : NULL;
    g_autoptr(GPtrArray) specs = NULL;
    g_autoptr(GPtrArray) leaving = NULL;
    {
        LOCK(&self->lock);
        g_auto(GStrv) known = self->catalog ? serverless_rules_locked(self) : NULL;
        if (config)
            adopt_config_locked(self, config);
        if (registered) {
            g_ptr_array_unref(self->registered);
            self->registered = registered;
        }
        log_serverless_rules_locked(self, known);
        specs = served_specs_locked(self);
        leaving = leaving_locked(self, specs);
    }
    /* Those that the caller cannot see too, or an entry for the same URL would take over their sign-in.
     * Those that leave stay until the snapshot is without them, so a call that is turned away finds the new
     * one. */
    declare_backends(self, specs, leaving);
    g_autoptr(GPtrArray) tracked = g_ptr_array_new_with_free_func((GDestroyNotify)spec_unref);
    for (guint i = 0; i < specs->len; i++)
        g_ptr_array_add(tracked, spec_ref(specs->pdata[i]));
    g_autoptr(GPtrArray) gone = NULL;
    {
        LOCK(&self->lock);
        if (self->only)
            keep_visible(tracked, self->config, self->only);
        gone = replace_tracked_locked(self, tracked);
        publish_now_locked(self);
        guint count = self->registered->len;
        self->last_registration =
            count ? ((const Registered *)self->registered->pdata[count - 1])->row->number : 0;
        pthread_cond_signal(&self->tick);
    }
    if (leaving->len)
        declare_backends(self, specs, NULL);
    for (guint i = 0; i < gone->len; i++)
        cancel_request(&((TrackedBackend *)gone->pdata[i])->removed);
}

void reconcile_arrange(Ingest *self, const Config *config) {
    arrange(self, config, NULL);
}

bool reconcile_read(Ingest *self, GError **error) {
    LOCK(&self->reading);
    g_autoptr(GPtrArray) rows = registrations_list(self->store, error);
    if (rows)
        arrange(self, NULL, rows);
    return rows != NULL;
}
