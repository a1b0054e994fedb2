#include "ingest/store_sync.h"

#include "base/log.h"
#include "ingest/reconcile.h"
#include "store/tables/listings.h"

void store_sync_hear(const char *topic, void *data) {
    static const struct {
        const char *topic;
        guint sync_jobs;
    } topics[] = {
        {STORE_TOPIC_REGISTRATIONS, SYNC_REGISTRATIONS},
        {STORE_TOPIC_LISTINGS, SYNC_LISTINGS},
        {STORE_TOPIC_RECOVERED, SYNC_REGISTRATIONS | SYNC_LISTINGS | SYNC_UNSAVED},
        {STORE_TOPIC_REVIEWS, SYNC_REVIEWS},
    };
    Ingest *self = data;
    LOCK(&self->lock);
    for (size_t i = 0; i < G_N_ELEMENTS(topics); i++)
        if (g_str_equal(topics[i].topic, topic))
            request_sync_locked(self, topics[i].sync_jobs);
}

/* A definition to its items (a GPtrArray), which are borrowed. */
static GHashTable *group_items(const GPtrArray *items) {
    GHashTable *groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < items->len; i++) {
        InventoryItem *item = items->pdata[i];
        GPtrArray *group = g_hash_table_lookup(groups, item->definition);
        if (!group)
            g_hash_table_insert(groups, item->definition, group = g_ptr_array_new());
        g_ptr_array_add(group, item);
    }
    return groups;
}

static bool group_has_user(const GPtrArray *group, const char *user) {
    for (guint i = 0; group && i < group->len; i++)
        if (g_strcmp0(((const InventoryItem *)group->pdata[i])->user, user) == 0)
            return true;
    return false;
}

/* A listing that was stored before `read_at`, and is not any more, has gone with its user. */
static void drop_removed_users_locked(Ingest *self, TrackedBackend *shared, const GPtrArray *group,
                                      gint64 read_at) {
    for (guint i = shared->personal->len; i-- > 0;) {
        TrackedBackend *personal = shared->personal->pdata[i];
        if (personal->listing && personal->saved_at < read_at && !personal->unsaved &&
            !group_has_user(group, personal->user)) {
            tracked_drop_user_locked(self, shared, personal);
            request_publication_locked(self);
        }
    }
}

static GPtrArray *find_changed(Ingest *self, GHashTable *groups, gint64 read_at) {
    GPtrArray *changed = g_ptr_array_new_with_free_func((GDestroyNotify)tracked_unref);
    LOCK(&self->lock);
    for (guint i = 0; i < self->all_backends->len; i++) {
        TrackedBackend *shared = self->all_backends->pdata[i];
        const GPtrArray *group = g_hash_table_lookup(groups, shared->spec->definition);
        drop_removed_users_locked(self, shared, group, read_at);
        for (guint j = 0; group && j < group->len; j++) {
            const InventoryItem *item = group->pdata[j];
            TrackedBackend *tracked =
                tracked_serves_user(self, item->user) ? tracked_for_user_locked(shared, item->user) : NULL;
            if (tracked && !tracked->unsaved &&
                (!tracked->listing || !g_str_equal(tracked->listing->content_hash, item->content_hash)))
                g_ptr_array_add(changed, tracked_ref(tracked));
        }
    }
    return changed;
}

bool store_sync_listings(Ingest *self, GError **error) {
    gint64 read_at = g_get_monotonic_time();
    g_autoptr(GPtrArray) items = inventory_listings(self->store, error);
    if (!items)
        return false;
    g_autoptr(GHashTable) groups = group_items(items);
    g_autoptr(GPtrArray) changed = find_changed(self, groups, read_at);
    for (guint i = 0; i < changed->len; i++) {
        TrackedBackend *tracked = changed->pdata[i];
        /* Our own copy of a command takes our calls, whatever another process's copy offers. */
        bool runs_here =
            tracked->spec->argv && backends_state(self->backends, tracked->spec, tracked->user) == BACKEND_UP;
        LOCK(&self->lock);
        if (!runs_here || !tracked->listing)
            tracked_request_locked(self, tracked, TASK_LOAD, true);
    }
    return true;
}

static bool save_unsaved(Ingest *self, GError **error) {
    if (!reconcile_read(self, error)) /* shows that the store answers, before any listing is built again */
        return false;
    LOCK(&self->lock);
    for (TrackedIter it = {.ingest = self}; tracked_next_locked(&it);)
        if (it.tracked->unsaved || it.tracked->unrecorded)
            tracked_request_locked(self, it.tracked, TASK_INDEX | TASK_RECORD, false);
    return true;
}

static bool sync_reviews(Ingest *self, G_GNUC_UNUSED GError **error) {
    LOCK(&self->lock);
    for (TrackedIter it = {.ingest = self}; tracked_next_locked(&it);)
        tracked_request_locked(self, it.tracked, TASK_REVIEW, false);
    return true;
}

static bool keep_listings(Ingest *self, GError **error) {
    g_autoptr(Catalog) catalog = current_catalog(self);
    g_autofree BackendKey *keys = g_new(BackendKey, catalog->servers->len + 1);
    for (guint i = 0; i < catalog->servers->len; i++) {
        const Server *server = catalog->servers->pdata[i];
        keys[i] = (BackendKey){server->spec->definition, server->user, server->spec->registration};
    }
    return listings_keep(self->store, keys, catalog->servers->len, g_get_real_time(), error);
}

void store_sync_run(void *data) {
    static const struct {
        SyncJob sync_job;
        bool (*run)(Ingest *self, GError **error);
    } steps[] = {
        {SYNC_REGISTRATIONS, reconcile_read}, {SYNC_LISTINGS, store_sync_listings},
        {SYNC_UNSAVED, save_unsaved},         {SYNC_REVIEWS, sync_reviews},
        {SYNC_KEEP, keep_listings},
    };
    Ingest *self = data;
    guint sync_jobs;
    {
        LOCK(&self->lock);
        sync_jobs = self->stopping ? 0 : self->sync_jobs;
        self->sync_jobs = 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(GError) error = NULL;
        if (!(sync_jobs & steps[i].sync_job) || steps[i].run(self, &error))
            continue;
        log_debug("following the store: %s", error->message);
        LOCK(&self->lock);
        self->failed_sync_jobs |= steps[i].sync_job;
    }
}
