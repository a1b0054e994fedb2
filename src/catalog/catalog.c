#include "catalog/catalog.h"

#include <string.h>

/* Hosts write a tool's name, at times followed by "(...)". */
static bool list_names(char *const *list, const char *name) {
    size_t length = strlen(name);
    for (; list && *list; list++)
        if (g_str_has_prefix(*list, name) && ((*list)[length] == '\0' || (*list)[length] == '('))
            return true;
    return false;
}

static bool stated_or(Stated stated, bool fallback) {
    return stated == UNSTATED ? fallback : stated == STATED_YES;
}

/* MCP Apps gives a tool that only its own user interface may call a `visibility` without "model". */
static bool is_kept_from_model(Span meta) {
    Span visibility = span_get(span_get(meta, "ui"), "visibility");
    for (SpanIter it = span_iter(visibility); span_next(&it);)
        if (span_is_string(it.value, "model"))
            return false;
    return span_is_given(visibility) && !span_is_string(visibility, "model");
}

/* A host would honour a tool's `_meta`, but sees only our meta-tools. So we do, and no setting undoes it. */
static Policy policy_for(const ServerSpec *spec, const Tool *tool, const Config *config) {
    ToolSettings settings = config_tool_settings(config, spec->id, tool->name);
    bool unlisted = list_names(spec->exclude_tools, tool->name) ||
                    (spec->include_tools && !list_names(spec->include_tools, tool->name));
    Span meta = span_get(tool->definition, "_meta");
    return (Policy){
        .traits = {stated_or(settings.read_only, tool->traits.read_only),
                   stated_or(settings.destructive, tool->traits.destructive),
                   stated_or(settings.pii, tool->traits.pii)},
        .hidden = unlisted || settings.hidden == STATED_YES || is_kept_from_model(meta),
        .ask = span_is_true(span_get(meta, "anthropic/requiresUserInteraction")),
    };
}

Server *server_new(const ServerSpec *spec, const char *user, const Listing *listing, bool pending,
                   const Config *config) {
    size_t count = listing ? listing->count : 0;
    Server *self = g_new(Server, 1);
    *self = (Server){.refs = 1,
                     .spec = spec_ref(spec),
                     .user = g_strdup(user),
                     .listing = listing ? listing_ref(listing) : NULL,
                     .policies = g_new(Policy, count),
                     .pending = pending};
    for (size_t i = 0; i < count; i++)
        self->policies[i] = policy_for(spec, &listing->tools[i], config);
    return self;
}

Server *server_ref(const Server *self) {
    Server *server = (Server *)self;
    ref_take(&server->refs);
    return server;
}

void server_unref(Server *self) {
    if (!ref_drop(&self->refs))
        return;
    spec_unref(self->spec);
    g_clear_pointer(&self->listing, listing_unref);
    g_free(self->policies);
    g_free(self->user);
    g_free(self);
}

const Policy *server_policy(const Server *self, const Tool *tool) {
    return &self->policies[tool - self->listing->tools];
}

static int by_tier(const void *a, const void *b) {
    return (int)(*(Server *const *)a)->spec->tier - (int)(*(Server *const *)b)->spec->tier;
}

Catalog *catalog_new(const Config *config, GPtrArray *servers, GHashTable *similarity) {
    g_ptr_array_sort(servers, by_tier); /* stable */
    Catalog *self = g_new(Catalog, 1);
    *self = (Catalog){.refs = 1, .config = config_ref(config), .servers = servers, .similarity = similarity};
    return self;
}

Catalog *catalog_ref(const Catalog *self) {
    Catalog *catalog = (Catalog *)self;
    ref_take(&catalog->refs);
    return catalog;
}

void catalog_unref(Catalog *self) {
    if (!ref_drop(&self->refs))
        return;
    g_clear_pointer(&self->similarity, g_hash_table_unref);
    g_ptr_array_unref(self->servers);
    config_unref(self->config);
    g_free(self);
}

Similarity catalog_similarity(const Catalog *self, const Tool *tool) {
    const Similarity *similarity = self->similarity ? g_hash_table_lookup(self->similarity, tool) : NULL;
    return similarity ? *similarity : (Similarity){0};
}
