#include "mcp/tools/exposed.h"

#include "base/json/writer.h"
#include "catalog/gate.h"
#include "config/expose.h"
#include "mcp/tools/meta_tools.h"

#include <string.h>

#define UI_SCHEME "ui://"
/* For an app whose URI another server's has too. Hosts accept no other scheme. */
#define UI_ALIAS UI_SCHEME "switchboard/"

typedef struct {
    const Server *server;
    const Tool *tool;
    char *name;
    char *app_uri; /* or NULL */
    bool for_apps; /* under its own name, and not for the model */
    bool withheld;
} Entry;

static void entry_clear(void *data) {
    Entry *self = data;
    g_free(self->name);
    g_free(self->app_uri);
}

bool exposes_any(const Config *config) {
    return config->settings.expose && *config->settings.expose;
}

static bool is_exposed(const Scope *scope, const Server *server, const char *tool) {
    return expose_matches(scope->catalog->config->settings.expose, server->spec->id, tool);
}

static Span meta_of(const Tool *tool) {
    return span_get(tool->definition, "_meta");
}

/* After the standard's key come its first form, and ChatGPT's. */
static char *app_uri_of(const Tool *tool) {
    Span places[] = {span_get(span_get(meta_of(tool), "ui"), "resourceUri"),
                     span_get(meta_of(tool), "ui/resourceUri"),
                     span_get(meta_of(tool), "openai/outputTemplate")};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *uri = span_string(places[i]);
        if (uri && g_str_has_prefix(uri, UI_SCHEME))
            return g_steal_pointer(&uri);
    }
    return NULL;
}

/* True if any of them has an app. */
static bool add_for_model(GArray *entries, const Scope *scope, const Server *server) {
    bool has_app = false;
    for (size_t i = 0; i < server->listing->count; i++) {
        const Tool *tool = &server->listing->tools[i];
        GateAccess access = gate_access(scope, server, tool, (Flags){true, true});
        if (access == ACCESS_HIDDEN || !is_exposed(scope, server, tool->name))
            continue;
        Entry entry = {server, tool, expose_name(server->spec->id, tool->name),
                       .withheld = access > ACCESS_ASK};
        entry.app_uri = entry.withheld ? NULL : app_uri_of(tool);
        has_app |= entry.app_uri != NULL;
        g_array_append_val(entries, entry);
    }
    return has_app;
}

/* A gated tool that is not exposed still needs its flag, which an app cannot give. */
static void add_for_apps(GArray *entries, const Scope *scope, const Server *server) {
    for (size_t i = 0; i < server->listing->count; i++) {
        const Tool *tool = &server->listing->tools[i];
        bool chosen = is_exposed(scope, server, tool->name);
        Entry entry = {server, tool, .for_apps = true};
        if (gate_access_for_app(scope, server, tool, (Flags){chosen, chosen}) > ACCESS_ASK ||
            !expose_name_is_valid(tool->name) || strstr(tool->name, "__") || meta_tools_has(tool->name))
            continue;
        entry.name = g_strdup(tool->name);
        g_array_append_val(entries, entry);
    }
}

/* A name that two share goes to neither: one server's app must not reach another server by accident. */
static void drop_namesakes(GArray *entries) {
    g_autoptr(GHashTable) first = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < entries->len; i++) {
        Entry *entry = &g_array_index(entries, Entry, i);
        Entry *namesake = g_hash_table_lookup(first, entry->name);
        if (namesake)
            entry->tool = namesake->tool = NULL;
        else
            g_hash_table_insert(first, entry->name, entry);
    }
    for (guint i = entries->len; i-- > 0;)
        if (!g_array_index(entries, Entry, i).tool)
            g_array_remove_index(entries, i);
}

static GArray *gather(const Scope *scope, bool apps) {
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_array_set_clear_func(entries, entry_clear);
    for (size_t i = 0; i < scope->count; i++) {
        const Server *server = scope->servers[i];
        if (server->listing && is_exposed(scope, server, NULL) && add_for_model(entries, scope, server) &&
            apps)
            add_for_apps(entries, scope, server);
    }
    drop_namesakes(entries);
    return entries;
}

/* Each app's URI, to the first server that names it. */
static GHashTable *first_app_servers(const GArray *entries) {
    GHashTable *servers = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        if (entry->app_uri && !g_hash_table_contains(servers, entry->app_uri))
            g_hash_table_insert(servers, entry->app_uri, (Server *)entry->server);
    }
    return servers;
}

/* NULL if the app's own URI will do. */
static char *app_alias_of(const Entry *entry, GHashTable *first_servers) {
    if (!entry->app_uri || (g_hash_table_lookup(first_servers, entry->app_uri) == entry->server &&
                            !g_str_has_prefix(entry->app_uri, UI_ALIAS)))
        return NULL;
    g_autofree char *id = g_uri_escape_string(entry->server->spec->id, NULL, FALSE);
    return g_strconcat(UI_ALIAS, id, "/", entry->app_uri + strlen(UI_SCHEME), NULL);
}

static void write_meta(const Entry *entry, const char *alias, GString *out) {
    Span meta = meta_of(entry->tool);
    write_object(out, "_meta");
    if (entry->for_apps) {
        write_span(out, "ui", span_of("{\"visibility\":[\"app\"]}"));
    } else {
        write_members(out, meta, NAMES("ui", "ui/resourceUri", "openai/outputTemplate"));
        for (const char *const *key = NAMES("ui/resourceUri", "openai/outputTemplate"); *key; key++)
            write_string(out, *key, span_get(meta, *key).data ? alias : NULL);
        write_object(out, "ui");
        write_string(out, "resourceUri", alias);
        write_members(out, span_get(meta, "ui"), NAMES("resourceUri"));
        write_object_end(out);
    }
    write_object_end(out);
}

/* Hosts skip their own prompt on these hints, so one that we know to be false is not passed on. */
static void write_annotations(const Entry *entry, Span annotations, GString *out) {
    Traits traits = server_policy(entry->server, entry->tool)->traits;
    write_object(out, "annotations");
    for (SpanIter it = span_iter(annotations); span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        if (g_str_equal(key, "readOnlyHint"))
            write_bool(out, key, span_is_true(it.value) && traits.read_only);
        else if (g_str_equal(key, "destructiveHint"))
            write_bool(out, key, !span_is_false(it.value) || traits.destructive);
        else if (g_str_equal(key, "title")       ? span_type(it.value) == SPAN_STRING
                 : g_str_has_suffix(key, "Hint") ? span_type(it.value) == SPAN_BOOL
                                                 : true)
            write_span(out, key, it.value);
    }
    write_object_end(out);
}

static void write_input_schema(Span schema, GString *out) {
    if (span_is_string(span_get(schema, "type"), "object") &&
        span_type(span_get(schema, "required")) != SPAN_NULL &&
        span_type(span_get(schema, "properties")) != SPAN_NULL) {
        write_span(out, "inputSchema", schema);
        return;
    }
    write_object(out, "inputSchema");
    write_string(out, "type", "object");
    write_members(out, schema, NAMES("type", "required", "properties"));
    for (const char *const *key = NAMES("required", "properties"); *key; key++)
        if (span_is_given(span_get(schema, *key)))
            write_span(out, *key, span_get(schema, *key));
    write_object_end(out);
}

/* Clients refuse a whole list for one member of the wrong type, and would lose the meta-tools with it. */
static void write_definition(const Entry *entry, const char *alias, Revision host, GString *out) {
    static const struct {
        const char *key;
        SpanType type;
    } plain[] = {{"title", SPAN_STRING}, {"description", SPAN_STRING}, {"icons", SPAN_ARRAY}};
    Span definition = entry->tool->definition;
    write_object(out, NULL);
    write_string(out, "name", entry->name);
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
        if (span_type(span_get(definition, plain[i].key)) == plain[i].type)
            write_span(out, plain[i].key, span_get(definition, plain[i].key));
    write_input_schema(entry->tool->input_schema, out);
    /* A legacy host gets any other result wrapped in an object, which the schema would not describe. */
    Span output = span_get(definition, "outputSchema");
    if (host >= REVISION_MODERN ? span_type(output) == SPAN_OBJECT
                                : span_is_string(span_get(output, "type"), "object"))
        write_span(out, "outputSchema", output);
    if (span_type(span_get(definition, "annotations")) == SPAN_OBJECT)
        write_annotations(entry, span_get(definition, "annotations"), out);
    if (entry->for_apps || alias)
        write_meta(entry, alias, out);
    else if (span_type(meta_of(entry->tool)) == SPAN_OBJECT)
        write_span(out, "_meta", meta_of(entry->tool));
    write_object_end(out);
}

void exposed_write(const Scope *scope, bool apps, Revision host, GString *out) {
    g_autoptr(GArray) entries = gather(scope, apps);
    g_autoptr(GHashTable) first_servers = first_app_servers(entries);
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        g_autofree char *alias = app_alias_of(entry, first_servers);
        if (!entry->withheld)
            write_definition(entry, alias, host, out);
    }
}

void exposed_digest(const Scope *scope, char digest[HASH_SIZE]) {
    g_autoptr(GArray) entries = gather(scope, true);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        Traits traits = server_policy(entry->server, entry->tool)->traits;
        if (!entry->withheld)
            g_string_append_printf(text, "%s %s %d%d\n", entry->name, entry->tool->hash, traits.read_only,
                                   traits.destructive);
    }
    hash_text(text->str, digest);
}

bool exposed_is_pending(const Scope *scope) {
    for (size_t i = 0; i < scope->count; i++) {
        const Server *server = scope->servers[i];
        if (server->pending && !server->listing && is_exposed(scope, server, NULL))
            return true;
    }
    return false;
}

/* The id that a name spells out, if such a tool would be exposed under it. */
static char *spelt_id(const Scope *scope, const char *name) {
    const char *split = strstr(name, "__");
    g_autofree char *server_id = split ? g_strndup(name, split - name) : NULL;
    const Server *server = split ? scope_server(scope, server_id) : NULL;
    return server && expose_name_is_valid(name) && is_exposed(scope, server, split + 2)
               ? g_strconcat(server_id, ".", split + 2, NULL)
               : NULL;
}

char *exposed_resolve(const Scope *scope, bool apps, const char *name, bool *by_app) {
    *by_app = false;
    g_autofree char *spelt = spelt_id(scope, name);
    const Server *server = NULL;
    if (spelt && scope_tool(scope, spelt, &server))
        return g_steal_pointer(&spelt);
    g_autoptr(GArray) entries = gather(scope, apps);
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        if (g_str_equal(entry->name, name)) {
            *by_app = entry->for_apps;
            return g_strdup(entry->tool->id);
        }
    }
    return g_steal_pointer(&spelt);
}

const Server *exposed_app_server(const Scope *scope, const char *uri, char **own_uri) {
    if (!g_str_has_prefix(uri, UI_SCHEME))
        return NULL;
    g_autoptr(GArray) entries = gather(scope, false);
    g_autoptr(GHashTable) first_servers = first_app_servers(entries);
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        g_autofree char *alias = app_alias_of(entry, first_servers);
        if (g_strcmp0(alias ? alias : entry->app_uri, uri) == 0) {
            *own_uri = alias ? g_strdup(entry->app_uri) : NULL;
            return entry->server;
        }
    }
    return NULL;
}

void exposed_claim_apps(const Scope *scope, GHashTable *readers) {
    g_autoptr(GArray) entries = gather(scope, false);
    for (guint i = entries->len; i-- > 0;) { /* so that the first wins */
        const Entry *entry = &g_array_index(entries, Entry, i);
        if (entry->app_uri)
            g_hash_table_insert(readers, g_strdup(entry->app_uri), (Server *)entry->server);
    }
}

bool exposed_needs_whole_result(const Tool *tool) {
    g_autofree char *app_uri = app_uri_of(tool);
    return app_uri || span_is_given(span_get(tool->definition, "outputSchema"));
}
