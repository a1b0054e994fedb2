#include "support/door_world.h"

static Listing *cached(const char *id, const char *const *heads) {
    for (; heads && *heads; heads += 2)
        if (g_str_equal(heads[0], id))
            return listing_new(id, heads[1], NULL, "[]", NULL);
    return NULL;
}

Catalog *door_world(const char *config_text, const char *const *heads) {
    g_autoptr(GString) text = g_string_new(config_text);
    g_string_replace(text, "$", "'command':'false'", 0);
    g_strdelimit(text->str, "'", '"');
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_parse(NULL, text->str, text->len, &error);
    g_assert_no_error(error);
    GPtrArray *servers = g_ptr_array_new_with_free_func((GDestroyNotify)server_unref);
    for (guint i = 0; i < config->servers->len; i++) {
        const ServerSpec *spec = config->servers->pdata[i];
        g_autoptr(Listing) listing = cached(spec->id, heads);
        g_ptr_array_add(servers, server_new(spec, NULL, listing, false, config));
    }
    return catalog_new(config, servers, NULL);
}

char *door_sources_text(const Menu *menu) {
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < menu->source_count; i++)
        g_string_append_printf(text, "%s%s>%s", i ? " " : "", menu->sources[i].server,
                               menu->sources[i].receiver->name);
    return g_string_free(text, FALSE);
}
