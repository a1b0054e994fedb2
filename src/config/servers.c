#include "config/servers.h"

#include "base/text.h"
#include "config/spec_read.h"

#include <string.h>

typedef struct {
    const Presets *presets;
    GPtrArray *servers, *warnings;
    Document *document;
    SpecOrigin origin;
    GHashTable *ids;       /* taken in the current tier and owner */
    GStrv allowed, denied; /* Gemini CLI's lists of server names */
} Reader;

static void warn(Reader *r, const ServerSpec *spec, const char *text) {
    g_ptr_array_add(r->warnings, g_strdup_printf("server \"%s\": %s", spec->id, text));
}

static void check_agents(Reader *r, const ServerSpec *spec, Span entry) {
    for (size_t i = 0; spec->agents && spec->agents[i]; i++) {
        const Preset *preset = presets_find(r->presets, spec->agents[i]);
        if (!preset) {
            document_fail(r->document, span_get(entry, "agents"),
                          "\"agents\" names \"%s\", which is no preset", spec->agents[i]);
        } else if (spec->tier != TIER_ORG && !preset->self_serve) {
            g_autofree char *text =
                g_strdup_printf("only an org server can reach preset \"%s\"", preset->name);
            warn(r, spec, text);
        }
    }
}

/* An id in `overridden` (may be NULL) was given by an entry that outranks this map's. */
static void read_map(Reader *r, Span parent, const char *key, GHashTable *overridden) {
    for (SpanIter it = span_iter(document_map(r->document, parent, key)); span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        g_autoptr(ServerSpec) spec = spec_read(r->document, name, it.value, &r->origin);
        if (overridden && g_hash_table_contains(overridden, spec->id))
            continue;
        if (!g_hash_table_add(r->ids, g_strdup(spec->id)))
            document_fail(r->document, it.key, "two servers would have the id \"%s\"; rename one", spec->id);
        check_agents(r, spec, it.value);
        if (spec->warning)
            warn(r, spec, spec->warning);
        spec->disabled |= list_has(r->denied, name) || (r->allowed && !list_has(r->allowed, name));
        if (spec_is_switchboard(spec))
            warn(r, spec, "skipped, because it is Switchboard itself");
        else
            g_ptr_array_add(r->servers, g_steal_pointer(&spec));
    }
}

static GHashTable *new_id_set(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void read_org(Reader *r, Span root) {
    /* Claude Code keeps each project's servers in its home file, and they outrank the user's. */
    g_autofree char *folder = g_get_current_dir();
    g_autoptr(GHashTable) of_project = r->ids = new_id_set();
    read_map(r, span_get(span_get(root, "projects"), folder), "mcpServers", NULL);

    g_autoptr(GHashTable) ids = r->ids = new_id_set();
    read_map(r, root, "mcpServers", of_project);
    read_map(r, root, "servers", of_project);
    read_map(r, span_get(root, "mcp"), "servers", of_project);
}

static void read_owners(Reader *r, const char *key, Tier tier, const char *const *known) {
    Span owners = document_map(r->document, document_root(r->document), key);
    for (SpanIter it = span_iter(owners); span_next(&it);) {
        g_autofree char *owner = span_string(it.key);
        if (!*owner || span_type(it.value) != SPAN_OBJECT)
            document_fail(r->document, it.key, "each of \"%s\" must be a named object", key);
        document_only(r->document, it.value, known);
        g_autoptr(GHashTable) ids = r->ids = new_id_set();
        r->origin.tier = tier;
        r->origin.owner = owner;
        read_map(r, it.value, "mcpServers", NULL);
        read_map(r, it.value, "servers", NULL);
    }
}

static bool looks_like_server(Span value) {
    return span_get(value, "command").data || span_get(value, "url").data;
}

/* A misspelt or missing "mcpServers" would otherwise pass for one of the host's own settings. */
static void warn_of_misplaced(GPtrArray *warnings, Span root) {
    for (SpanIter it = span_iter(root); span_next(&it);) {
        SpanIter first = span_iter(it.value);
        bool is_read = span_is_string(it.key, "mcpServers") || span_is_string(it.key, "servers");
        if (!is_read &&
            (looks_like_server(it.value) || (span_next(&first) && looks_like_server(first.value)))) {
            g_ptr_array_add(warnings, g_strdup_printf("%.*s is ignored: servers belong in \"mcpServers\"",
                                                      SPAN_ARG(it.key)));
            return;
        }
    }
}

void servers_read(Document *document, const char *path, const char *workspace, const Presets *presets,
                  GPtrArray *servers, GPtrArray *warnings) {
    Span root = document_root(document);
    g_auto(GStrv) allowed = document_list(document, span_get(root, "mcp"), "allowed");
    g_auto(GStrv) denied = document_list(document, span_get(root, "mcp"), "excluded");
    Reader reader = {.presets = presets,
                     .servers = servers,
                     .warnings = warnings,
                     .document = document,
                     .allowed = allowed,
                     .denied = denied};
    reader.origin.workspace = workspace;
    reader.origin.bare_variables = path && strstr(path, "/.gemini/");
    read_org(&reader, root);
    read_owners(&reader, "channels", TIER_CHANNEL, NAMES("mcpServers", "servers"));
    read_owners(&reader, "users", TIER_USER, NAMES("mcpServers", "servers", "presets"));
    if (!servers->len)
        warn_of_misplaced(warnings, root);
}
