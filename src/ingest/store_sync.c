/* Keeps up with what other processes and replicas have written to the store. */
#include "ingest/pipeline.h"

#include "base/log.h"
#include "store/tables/inventory.h"

void follow_request_locked(Ingest *self, guint chores) {
    if (!self->live || !self->started || self->stopping)
        return;
    if (chores && !self->chores)
        crew_push(self->follower, self, false);
    self->chores |= chores;
}

void follow_hear(const char *topic, void *data) {
    static const struct {
        const char *topic;
        guint chores;
    } topics[] = {
        {STORE_TOPIC_REGISTRATIONS, CHORE_REGISTRATIONS},
        {STORE_TOPIC_LISTINGS, CHORE_LISTINGS},
        {STORE_TOPIC_RECOVERED, CHORE_REGISTRATIONS | CHORE_LISTINGS | CHORE_UNSAVED},
        {STORE_TOPIC_REVIEWS, CHORE_REVIEWS},
    };
    Ingest *self = data;
    LOCK(&self->lock);
    for (size_t i = 0; i < G_N_ELEMENTS(topics); i++)
        if (g_str_equal(topics[i].topic, topic))
            follow_request_locked(self, topics[i].chores);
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
static void drop_removed_users_locked(Ingest *self, Source *shared, const GPtrArray *group, gint64 read_at) {
    for (guint i = shared->personal->len; i-- > 0;) {
        Source *personal = shared->personal->pdata[i];
        if (personal->listing && personal->saved_at < read_at && !personal->unsaved &&
            !group_has_user(group, personal->user)) {
            source_drop_user_locked(shared, personal);
            publish_soon_locked(self);
        }
    }
}

static GPtrArray *find_changed(Ingest *self, GHashTable *groups, gint64 read_at) {
    GPtrArray *changed = g_ptr_array_new_with_free_func((GDestroyNotify)source_unref);
    LOCK(&self->lock);
    for (guint i = 0; i < self->sources->len; i++) {
        Source *shared = self->sources->pdata[i];
        const GPtrArray *group = g_hash_table_lookup(groups, shared->spec->definition);
        drop_removed_users_locked(self, shared, group, read_at);
        for (guint j = 0; group && j < group->len; j++) {
            const InventoryItem *item = group->pdata[j];
            Source *source =
                source_serves_user(self, item->user) ? source_for_user_locked(shared, item->user) : NULL;
            if (source && !source->unsaved &&
                (!source->listing || !g_str_equal(source->listing->content_hash, item->content_hash)))
                g_ptr_array_add(changed, source_ref(source));
        }
    }
    return changed;
}

bool follow_listings(Ingest *self, GError **error) {
    gint64 read_at = g_get_monotonic_time();
    g_autoptr(GPtrArray) items = inventory_listings(self->store, error);
    if (!items)
        return false;
    g_autoptr(GHashTable) groups = group_items(items);
    g_autoptr(GPtrArray) changed = find_changed(self, groups, read_at);
    for (guint i = 0; i < changed->len; i++) {
        Source *source = changed->pdata[i];
        /* Our own copy of a command takes our calls, whatever another process's copy offers. */
        bool runs_here =
            source->spec->argv && backends_state(self->backends, source->spec, source->user) == BACKEND_UP;
        LOCK(&self->lock);
        if (!runs_here || !source->listing)
            source_request_locked(self, source, TASK_LOAD, true);
    }
    return true;
}

static bool save_unsaved(Ingest *self, GError **error) {
    if (!roster_read(self, error)) /* shows that the store answers, before any listing is built again */
        return false;
    LOCK(&self->lock);
    for (SourceIter it = {.ingest = self}; source_next_locked(&it);)
        if (it.source->unsaved || it.source->unrecorded)
            source_request_locked(self, it.source, TASK_INDEX | TASK_RECORD, false);
    return true;
}

static bool follow_reviews(Ingest *self, G_GNUC_UNUSED GError **error) {
    LOCK(&self->lock);
    for (SourceIter it = {.ingest = self}; source_next_locked(&it);)
        source_request_locked(self, it.source, TASK_REVIEW, false);
    return true;
}

static bool keep_listings(Ingest *self, GError **error) {
    g_autoptr(Catalog) catalog = ingest_catalog(self);
    g_autofree BackendKey *keys = g_new(BackendKey, catalog->servers->len + 1);
    for (guint i = 0; i < catalog->servers->len; i++) {
        const Server *server = catalog->servers->pdata[i];
        keys[i] = (BackendKey){server->spec->definition, server->user, server->spec->registration};
    }
    return listings_keep(self->store, keys, catalog->servers->len, g_get_real_time(), error);
}

void follow_run(G_GNUC_UNUSED void *unused, void *data) {
    static const struct {
        Chore chore;
        bool (*run)(Ingest *self, GError **error);
    } steps[] = {
        {CHORE_REGISTRATIONS, roster_read}, {CHORE_LISTINGS, follow_listings}, {CHORE_UNSAVED, save_unsaved},
        {CHORE_REVIEWS, follow_reviews},    {CHORE_KEEP, keep_listings},
    };
    Ingest *self = data;
    guint chores;
    {
        LOCK(&self->lock);
        chores = self->stopping ? 0 : self->chores;
        self->chores = 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(GError) error = NULL;
        if (!(chores & steps[i].chore) || steps[i].run(self, &error))
            continue;
        log_debug("following the store: %s", error->message);
        LOCK(&self->lock);
        self->failed_chores |= steps[i].chore;
    }
}
