#include "eval/catalog.h"

#include "base/text.h"
#include "catalog/index.h"
#include "config/spec_read.h"
#include "eval/suite_files.h"
#include "protocol/server_info.h"
#include "review/review.h"

static bool index_listing(Listing *listing, const ModelSet *models, GError **error) {
    g_autofree const Tool **tools = g_new(const Tool *, listing->count + 1);
    for (size_t i = 0; i < listing->count; i++)
        tools[i] = &listing->tools[i];
    g_autoptr(GPtrArray) embeddings = index_embed(models, listing, tools, listing->count, error);
    listing->index = index_new(listing);
    return embeddings && index_add_vectors(listing->index, (GBytes *const *)embeddings->pdata, error);
}

Listing *eval_listing_read(const char *id, Span entry, const ModelSet *models, GError **error) {
    g_autofree char *instructions = span_string(span_get(entry, "instructions"));
    Span tools = span_get(entry, "tools");
    g_autoptr(GString) tools_json = g_string_new(NULL);
    span_append(tools_json, tools.data ? tools : span_of("[]"));
    g_autoptr(Listing) listing = listing_new(id, instructions, NULL, tools_json->str, error);
    if (!listing)
        return NULL;
    g_autofree char *server_info = server_info_keep(span_get(entry, "serverInfo"));
    listing_set_server_info(listing, server_info);
    if (!index_listing(listing, models, error))
        return NULL;
    review_listing_alone(listing);
    return g_steal_pointer(&listing);
}

typedef struct {
    const Config *config;
    const ModelSet *models;
    GHashTable *ids; /* of the servers read so far */
} Reading;

static void *read_server(Span entry, G_GNUC_UNUSED size_t line, const void *context, GError **error) {
    const Reading *reading = context;
    g_autofree char *name = span_string(span_get(entry, "id"));
    if (!name || span_type(span_get(entry, "tools")) != SPAN_ARRAY) {
        fail(error, SB_ERROR_INVALID, "each server needs an \"id\" and a list of \"tools\"");
        return NULL;
    }
    /* A Server must have a definition, though nothing here ever starts it. */
    g_autoptr(ServerSpec) spec =
        spec_parse(name, "{\"command\":\"false\"}", &(SpecOrigin){.literal = true}, error);
    if (spec && !g_hash_table_add(reading->ids, g_strdup(spec->id))) {
        fail(error, SB_ERROR_CONFLICT, "two servers have the id '%s'", spec->id);
        return NULL;
    }
    g_autoptr(Listing) listing = spec ? eval_listing_read(spec->id, entry, reading->models, error) : NULL;
    return listing ? server_new(spec, NULL, listing, false, reading->config) : NULL;
}

Catalog *eval_catalog_read(const char *path, const Config *config, const ModelSet *models, GError **error) {
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray *servers = suite_read_servers(path, read_server, &(Reading){config, models, ids},
                                            (GDestroyNotify)server_unref, error);
    return servers ? catalog_new(config, servers, review_similarity_alone(servers)) : NULL;
}
