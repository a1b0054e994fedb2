#include "catalog/scope.h"

#include "catalog/reserved.h"

#include <string.h>

bool caller_in_group(const Caller *self, const Config *config, const char *group) {
    size_t size = strlen(group);
    for (const char *line = self->groups, *end = NULL; line && (end = strchr(line, '\n')); line = end + 1)
        if ((size_t)(end - line) == size && memcmp(line, group, size) == 0)
            return true;
    return self->user && list_has(g_hash_table_lookup(config->access.groups, self->user), group);
}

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
        const ServerSummary *summary = &catalog->summaries[i];
        if (!summary->common &&
            (!is_addressed_to(server, &self->caller) || is_dropped(server->spec, &catalog->config->presets)))
            continue;
        const Server **place = summary->has_namesake ? g_hash_table_lookup(places, server->spec->id) : NULL;
        if (place && !(server->user && g_str_equal(server->spec->fingerprint, (*place)->spec->fingerprint)))
            continue;
        place = place ? place : &self->servers[self->count++];
        *place = server;
        self->origins[place - self->servers] = i;
        if (summary->has_namesake)
            g_hash_table_insert(places, server->spec->id, place);
    }
}

/* Else a user who may not start a preset would reach its servers by calling them directly. */
static bool has_receiver(const Scope *self, const ServerSpec *spec) {
    const Presets *presets = &self->catalog->config->presets;
    const Caller *caller = &self->caller;
    if (caller->preset) {
        const Preset *preset = presets_find(presets, caller->preset);
        return preset && presets_allow(presets, caller->user, preset) && preset_receives(preset, spec);
    }
    char *const *allowed = caller->user && spec->agents ? presets_allowlist(presets, caller->user) : NULL;
    for (char *const *name = allowed; name && *name; name++)
        if (preset_receives(presets_find(presets, *name), spec))
            return true;
    return !allowed;
}

static bool is_named(const Scope *self, const AccessRule *rule) {
    for (char **group = rule->groups; group && *group; group++)
        if (caller_in_group(&self->caller, self->catalog->config, *group))
            return true;
    return self->caller.user && list_has(rule->users, self->caller.user);
}

static void view_free(void *view) {
    g_free(((Server *)view)->policies);
    g_free(view);
}

static Server *add_view(Scope *self, const Server *server) {
    Server *view = g_memdup2(server, sizeof *server);
    view->policies = g_memdup2(server->policies, server->listing->count * sizeof(Policy));
    if (!self->views)
        self->views = g_ptr_array_new_with_free_func(view_free);
    g_ptr_array_add(self->views, view);
    return view;
}

static bool shows_a_tool(const Server *server) {
    for (size_t i = 0; i < server->listing->count; i++)
        if (!server->policies[i].hidden)
            return true;
    return false;
}

/* The server as `access` leaves it for the caller, or NULL. `naming` has the rules that name them. */
static const Server *apply_access(Scope *self, GPtrArray *naming, const Server *server) {
    Server *view = NULL;
    for (guint r = 0; server->reserved && r < server->reserved->len; r++) {
        const Reserved *reserved = &g_array_index(server->reserved, Reserved, r);
        if (g_ptr_array_find(naming, reserved->rule, NULL))
            continue;
        if (reserved->whole)
            return NULL;
        view = view ? view : add_view(self, server);
        for (guint i = 0; i < reserved->tools->len; i++)
            view->policies[g_array_index(reserved->tools, guint, i)] = (Policy){.hidden = true};
    }
    return !view ? server : shows_a_tool(view) ? view : NULL;
}

/* After gather, so that a server which is kept from the caller still holds its name. */
static void narrow(Scope *self) {
    const GPtrArray *rules = self->catalog->config->access.rules;
    g_autoptr(GPtrArray) naming = g_ptr_array_sized_new(rules->len);
    for (guint i = 0; i < rules->len; i++)
        if (is_named(self, rules->pdata[i]))
            g_ptr_array_add(naming, rules->pdata[i]);
    size_t gathered = self->count;
    self->count = 0;
    for (size_t i = 0; i < gathered; i++) {
        const Server *server = self->servers[i];
        if (self->caller.preset || !scope_summary(self, i)->common)
            server = has_receiver(self, server->spec) ? apply_access(self, naming, server) : NULL;
        if (!server)
            continue;
        self->origins[self->count] = self->origins[i];
        self->servers[self->count++] = server;
    }
}

Scope *scope_new(const Catalog *catalog, const Caller *caller) {
    Scope *self = g_new(Scope, 1);
    *self =
        (Scope){catalog_ref(catalog), *caller, .servers = g_new(const Server *, catalog->servers->len + 1),
                .origins = g_new(guint32, catalog->servers->len + 1)};
    gather(self);
    if (!caller->manages)
        narrow(self);
    for (size_t i = 0; i < self->count; i++) {
        self->prompt_chars += scope_summary(self, i)->prompt_chars;
        self->any_pending |= scope_summary(self, i)->pending;
        self->any_listed |= scope_summary(self, i)->listed;
    }
    return self;
}

void scope_free(Scope *self) {
    catalog_unref(self->catalog);
    g_clear_pointer(&self->views, g_ptr_array_unref);
    g_free(self->servers);
    g_free(self->origins);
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
