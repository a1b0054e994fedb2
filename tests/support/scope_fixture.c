#include "support/scope_fixture.h"

#include "catalog/index.h"
#include "config/spec_read.h"
#include "protocol/server_info.h"

#include <string.h>

static Listing *index_tools(const char *id, Span server, const ModelSet *models) {
    g_autoptr(GError) error = NULL;
    g_autofree char *text = span_dup(span_get(server, "tools"));
    g_autofree char *instructions = span_string(span_get(server, "instructions"));
    g_autofree char *server_info = server_info_keep(span_get(server, "serverInfo"));
    Listing *listing = listing_new(id, instructions, NULL, text, &error);
    g_assert_no_error(error);
    listing_set_server_info(listing, server_info);
    g_autofree const Tool **tools = g_new(const Tool *, listing->count + 1);
    for (size_t i = 0; i < listing->count; i++) {
        Tool *tool = &listing->tools[i];
        tool->looks_read_only = tool->traits.read_only = tool->hints_read_only == STATED_YES;
        tool->traits.destructive = tool->hints_destructive == STATED_YES;
        tools[i] = tool;
    }
    g_autoptr(GPtrArray) embeddings =
        models ? index_embed(models, listing, tools, listing->count, &error) : NULL;
    g_assert_no_error(error);
    listing->index = index_new(listing);
    if (embeddings)
        index_add_vectors(listing->index, (GBytes *const *)embeddings->pdata, &error);
    g_assert_no_error(error);
    return listing;
}

Scope *fixture_scope(Span catalog_json, const char *config_text, const ModelSet *models) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_parse(NULL, config_text, strlen(config_text), &error);
    g_assert_no_error(error);
    GPtrArray *servers = g_ptr_array_new_with_free_func((GDestroyNotify)server_unref);
    for (SpanIter it = span_iter(span_get(catalog_json, "servers")); span_next(&it);) {
        g_autofree char *id = span_string(span_get(it.value, "id"));
        g_autofree char *owner = span_string(span_get(it.value, "owner"));
        SpecOrigin origin = {.tier = owner ? TIER_USER : TIER_ORG, .owner = owner};
        g_autoptr(ServerSpec) spec = spec_parse(id, "{\"command\":\"true\"}", &origin, &error);
        g_autofree char *user = span_string(span_get(it.value, "user"));
        g_assert_no_error(error);
        Span tools = span_get(it.value, "tools");
        g_autoptr(Listing) listing = tools.data ? index_tools(spec->id, it.value, models) : NULL;
        g_ptr_array_add(servers, server_new(spec, user, listing, false, config));
    }
    g_autoptr(Catalog) catalog = catalog_new(config, servers, NULL);
    return scope_new(catalog, &(Caller){0});
}
