#include "catalog/scope.h"

#include <string.h>

bool preset_receives(const Preset *preset, const ServerSpec *spec) {
    if (!spec->agents)
        return preset->self_serve;
    return list_has(spec->agents, preset->name) && (spec->tier == TIER_ORG || preset->self_serve);
}

static bool is_addressed_to(const Server *server, const Caller *caller) {
    const ServerSpec *spec = server->spec;
    if (server->user && g_strcmp0(server->user, caller->user) != 0)
        return false;
    return spec->tier == TIER_ORG ||
           g_strcmp0(spec->owner, spec->tier == TIER_CHANNEL ? caller->channel : caller->user) == 0;
}

/* A channel's or user's server that is left with no preset is dropped, and so shadows nothing. */
static bool is_dropped(const ServerSpec *spec, const Presets *presets) {
    if (spec->disabled)
        return true;
    for (size_t i = 0; spec->tier != TIER_ORG && i < presets->count; i++)
        if (preset_receives(&presets->rows[i], spec))
            return false;
    return spec->tier != TIER_ORG;
}

/* The first to hold a name wins it, and the caller's own listing of that backend replaces everyone's. */
static void gather(Scope *self) {
    const Catalog *catalog = self->catalog;
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < catalog->servers->len; i++) {
        const Server *server = catalog->servers->pdata[i];
        if (!is_addressed_to(server, &self->caller) || is_dropped(server->spec, &catalog->config->presets))
            continue;
        const Server **place = g_hash_table_lookup(places, server->spec->id);
        if (!place) {
            self->servers[self->count] = server;
            g_hash_table_insert(places, server->spec->id, &self->servers[self->count++]);
        } else if (server->user && g_str_equal(server->spec->fingerprint, (*place)->spec->fingerprint)) {
            *place = server;
        }
    }
}

static void narrow_to_run(Scope *self) {
    const Presets *presets = &self->catalog->config->presets;
    const Preset *preset = presets_find(presets, self->caller.preset);
    size_t gathered = preset && presets_allow(presets, self->caller.user, preset) ? self->count : 0;
    self->count = 0;
    for (size_t i = 0; i < gathered; i++)
        if (preset_receives(preset, self->servers[i]->spec))
            self->servers[self->count++] = self->servers[i];
}

Scope *scope_new(const Catalog *catalog, const Caller *caller) {
    Scope *self = g_new(Scope, 1);
    *self = (Scope){catalog_ref(catalog), *caller, g_new(const Server *, catalog->servers->len + 1), 0};
    gather(self);
    if (caller->preset)
        narrow_to_run(self);
    return self;
}

void scope_free(Scope *self) {
    catalog_unref(self->catalog);
    g_free(self->servers);
    g_free(self);
}

const Server *scope_server(const Scope *self, const char *id) {
    for (size_t i = 0; i < self->count; i++)
        if (g_str_equal(self->servers[i]->spec->id, id))
            return self->servers[i];
    return NULL;
}

const Tool *scope_tool(const Scope *self, const char *tool_id, const Server **server) {
    const char *dot = strchr(tool_id, '.');
    g_autofree char *id = dot ? g_strndup(tool_id, dot - tool_id) : NULL;
    *server = id ? scope_server(self, id) : NULL;
    const Tool *tool = *server && (*server)->listing ? listing_find((*server)->listing, dot + 1) : NULL;
    return tool && !server_policy(*server, tool)->hidden ? tool : NULL;
}

size_t scope_prompt_chars(const Scope *self) {
    size_t chars = 0;
    for (size_t i = 0; i < self->count; i++)
        chars += self->servers[i]->listing ? self->servers[i]->listing->prompt_chars : 0;
    return chars;
}
