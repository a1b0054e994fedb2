#include "catalog/catalog.h"

#include "catalog/aliases.h"
#include "catalog/merged.h"
#include "catalog/reserved.h"
#include "protocol/server_info.h"

static ServerSummary summary_of(const Server *server) {
    const ServerSpec *spec = server->spec;
    const Listing *listing = server->listing;
    return (ServerSummary){.prompt_chars = listing ? listing->prompt_chars : 0,
                           .common = spec->tier == TIER_ORG && !server->user && !spec->disabled &&
                                     !spec->agents && !server->reserved,
                           .pending = server->pending,
                           .listed = listing != NULL,
                           .partial = listing && listing_offers(listing, CAPABILITY_PARTIAL),
                           .has_general_tools = listing && listing->general->len};
}

Server *server_new(const ServerSpec *spec, const char *user, const Listing *listing, bool pending,
                   const Config *config) {
    Server *self = g_new(Server, 1);
    *self = (Server){.refs = 1,
                     .spec = spec_ref(spec),
                     .user = g_strdup(user),
                     .listing = listing ? listing_ref(listing) : NULL,
                     .aliases = aliases_of(spec, listing),
                     .pending = pending};
    self->policies = policies_for(spec, listing, config, &self->unmatched);
    self->reserved = reserved_for(spec, listing, config, &self->unmatched);
    self->summary = summary_of(self);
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
    g_free(self->aliases);
    g_free(self->policies);
    g_clear_pointer(&self->reserved, g_array_unref);
    g_strfreev(self->unmatched);
    g_free(self->user);
    g_free(self);
}

const Policy *server_policy(const Server *self, const Tool *tool) {
    return &self->policies[tool - self->listing->tools];
}

static int by_tier(const void *a, const void *b) {
    return (int)(*(Server *const *)a)->spec->tier - (int)(*(Server *const *)b)->spec->tier;
}

static ServerSummary *summarise(const GPtrArray *servers) {
    ServerSummary *all = g_new(ServerSummary, servers->len + 1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < servers->len; i++) {
        const Server *server = servers->pdata[i];
        all[i] = server->summary;
        ServerSummary *earlier = g_hash_table_lookup(seen, server->spec->id);
        if (!earlier) {
            g_hash_table_insert(seen, server->spec->id, &all[i]);
            continue;
        }
        earlier->has_namesake = all[i].has_namesake = true;
        earlier->common = all[i].common = false;
    }
    return all;
}

Catalog *catalog_new(const Config *config, GPtrArray *servers, GHashTable *similarity) {
    g_ptr_array_sort(servers, by_tier); /* stable */
    Catalog *self = g_new(Catalog, 1);
    *self = (Catalog){.refs = 1,
                      .config = config_ref(config),
                      .servers = servers,
                      .similarity = similarity,
                      .summaries = summarise(servers),
                      .merged = merged_new()};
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
    merged_free(self->merged);
    g_free(self->summaries);
    g_ptr_array_unref(self->servers);
    config_unref(self->config);
    g_free(self);
}

Similarity catalog_similarity(const Catalog *self, const Tool *tool) {
    const Similarity *similarity = self->similarity ? g_hash_table_lookup(self->similarity, tool) : NULL;
    return similarity ? *similarity : (Similarity){0};
}
