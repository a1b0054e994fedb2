#include "eval/catalog.h"

#include "base/text.h"
#include "catalog/index.h"
#include "protocol/server_info.h"
#include "review/review.h"

static bool index_listing(Listing *listing, const ModelSet *models, GError **error) {
    g_autofree const Tool **tools = g_new(const Tool *, listing->count + 1);
    for (size_t i = 0; i < listing->count; i++)
        tools[i] = &listing->tools[i];
    g_autoptr(GPtrArray) embeddings = index_embed(models, listing, tools, listing->count, error);
    listing->index = embeddings ? index_new(listing, (GBytes *const *)embeddings->pdata, error) : NULL;
    return listing->index != NULL;
}

static Server *read_server(Span entry, const Config *config, const ModelSet *models, GError **error) {
    g_autofree char *name = span_string(span_get(entry, "id"));
    g_autofree char *instructions = span_string(span_get(entry, "instructions"));
    Span tools = span_get(entry, "tools");
    if (!name || span_type(tools) != SPAN_ARRAY) {
        fail(error, SB_ERROR_INVALID, "each server needs an \"id\" and a list of \"tools\"");
        return NULL;
    }
    /* A Server must have a definition, though nothing here ever starts it. */
    g_autoptr(ServerSpec) spec =
        spec_parse(name, "{\"command\":\"false\"}", &(SpecOrigin){.literal = true}, error);
    g_autoptr(GString) tools_json = g_string_new(NULL);
    span_append(tools_json, tools);
    g_autoptr(Listing) listing =
        spec ? listing_new(spec->id, instructions, NULL, tools_json->str, error) : NULL;
    if (!listing)
        return NULL;
    g_autofree char *server_info = server_info_keep(span_get(entry, "serverInfo"));
    listing_set_server_info(listing, server_info);
    if (!index_listing(listing, models, error))
        return NULL;
    review_listing_alone(listing);
    return server_new(spec, NULL, listing, false, config);
}

static GPtrArray *read_servers(const char *text, size_t size, const Config *config, const ModelSet *models,
                               GError **error) {
    size_t mark = text_bom_size(text);
    Span root;
    if (!span_parse(text + mark, size - mark, &root, error))
        return NULL;
    if (span_type(span_get(root, "servers")) != SPAN_ARRAY) {
        fail(error, SB_ERROR_INVALID, "a catalog is an object with a list of \"servers\"");
        return NULL;
    }
    g_autoptr(GPtrArray) servers = g_ptr_array_new_with_free_func((GDestroyNotify)server_unref);
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (SpanIter it = span_iter(span_get(root, "servers")); span_next(&it);) {
        Server *server = read_server(it.value, config, models, error);
        if (!server)
            return NULL;
        g_ptr_array_add(servers, server);
        if (!g_hash_table_add(ids, server->spec->id)) {
            fail(error, SB_ERROR_CONFLICT, "two servers have the id '%s'", server->spec->id);
            return NULL;
        }
    }
    return g_steal_pointer(&servers);
}

Catalog *eval_catalog_read(const char *path, const Config *config, const ModelSet *models, GError **error) {
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    GPtrArray *servers = read_servers(text, size, config, models, error);
    if (!servers) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    return catalog_new(config, servers, review_similarity_alone(servers));
}
