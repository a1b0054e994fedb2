#include "frontdoor/provider.h"

/* The static and the composite provider are each a list. */
typedef struct {
    Provider base;
    GPtrArray *items;
} ListProvider;

static Provider *plain_new(const ProviderOps *ops) {
    Provider *self = g_new(Provider, 1);
    self->ops = ops;
    return self;
}

static ListProvider *list_provider_new(const ProviderOps *ops, GDestroyNotify free_item) {
    ListProvider *self = g_new(ListProvider, 1);
    *self = (ListProvider){{ops}, g_ptr_array_new_with_free_func(free_item)};
    return self;
}

static void list_provider_clear(Provider *self) {
    g_ptr_array_unref(((ListProvider *)self)->items);
}

static bool list_nothing(G_GNUC_UNUSED const Provider *self, G_GNUC_UNUSED const Catalog *cache,
                         G_GNUC_UNUSED const Caller *caller, G_GNUC_UNUSED GArray *entries,
                         G_GNUC_UNUSED GError **error) {
    return true;
}

Provider *provider_null_new(void) {
    static const ProviderOps ops = {list_nothing, NULL};
    return plain_new(&ops);
}

/* A listing made with one user's sign-in is theirs alone, so it is passed over. */
static const Listing *cached_listing(const Catalog *cache, const ServerSpec *spec) {
    for (guint i = 0; i < cache->servers->len; i++) {
        const Server *server = cache->servers->pdata[i];
        if (!server->user && server->spec->tier == spec->tier &&
            g_strcmp0(server->spec->owner, spec->owner) == 0 && g_str_equal(server->spec->id, spec->id))
            return server->listing;
    }
    return NULL;
}

static bool list_static(const Provider *self, const Catalog *cache, G_GNUC_UNUSED const Caller *caller,
                        GArray *entries, G_GNUC_UNUSED GError **error) {
    const GPtrArray *specs = ((const ListProvider *)self)->items;
    for (guint i = 0; i < specs->len; i++) {
        SourceEntry entry = {specs->pdata[i], cached_listing(cache, specs->pdata[i])};
        g_array_append_val(entries, entry);
    }
    return true;
}

Provider *provider_static_new(const GPtrArray *specs) {
    static const ProviderOps ops = {list_static, list_provider_clear};
    ListProvider *self = list_provider_new(&ops, (GDestroyNotify)spec_unref);
    for (guint i = 0; i < specs->len; i++)
        g_ptr_array_add(self->items, spec_ref(specs->pdata[i]));
    return &self->base;
}

static bool list_tiered(G_GNUC_UNUSED const Provider *self, const Catalog *cache, const Caller *caller,
                        GArray *entries, G_GNUC_UNUSED GError **error) {
    g_autoptr(Scope) scope = scope_new(cache, caller);
    for (size_t i = 0; i < scope->count; i++) {
        SourceEntry entry = {scope->servers[i]->spec, scope->servers[i]->listing};
        g_array_append_val(entries, entry);
    }
    return true;
}

Provider *provider_tiered_new(void) {
    static const ProviderOps ops = {list_tiered, NULL};
    return plain_new(&ops);
}

/* A part that fails sinks the whole: without it, a later one could take a name that is not its to take. */
static bool list_composite(const Provider *self, const Catalog *cache, const Caller *caller, GArray *entries,
                           GError **error) {
    const GPtrArray *parts = ((const ListProvider *)self)->items;
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint p = 0; p < parts->len; p++) {
        g_autoptr(GArray) listed = provider_list(parts->pdata[p], cache, caller, error);
        if (!listed)
            return false;
        for (guint i = 0; i < listed->len; i++) {
            const SourceEntry *entry = &g_array_index(listed, SourceEntry, i);
            if (g_hash_table_add(taken, entry->spec->id))
                g_array_append_vals(entries, entry, 1);
        }
    }
    return true;
}

Provider *provider_composite_new(Provider *const *parts) {
    static const ProviderOps ops = {list_composite, list_provider_clear};
    ListProvider *self = list_provider_new(&ops, (GDestroyNotify)provider_free);
    for (; *parts; parts++)
        g_ptr_array_add(self->items, *parts);
    return &self->base;
}

void provider_free(Provider *self) {
    if (self->ops->clear)
        self->ops->clear(self);
    g_free(self);
}

GArray *provider_list(const Provider *self, const Catalog *cache, const Caller *caller, GError **error) {
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(SourceEntry));
    return self->ops->list(self, cache, caller, entries, error) ? g_steal_pointer(&entries) : NULL;
}
