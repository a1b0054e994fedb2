#include "config/servers.h"

#include "base/spelling.h"
#include "config/folders.h"
#include "config/spec_read.h"

typedef struct {
    ServerFile *file;
    const Presets *presets;
    GPtrArray *servers;
    SpecOrigin origin;
} Reader;

static void warn(Reader *r, const ServerSpec *spec, const char *text) {
    g_ptr_array_add(r->file->warnings, g_strdup_printf("server \"%s\": %s", spec->id, text));
}

static void check_agents(Reader *r, const ServerSpec *spec, Span entry) {
    for (size_t i = 0; spec->agents && spec->agents[i]; i++) {
        const Preset *preset = presets_find(r->presets, spec->agents[i]);
        if (!preset) {
            document_fail(r->file->document, span_get(entry, "agents"),
                          "\"agents\" names \"%s\", which is no preset", spec->agents[i]);
        } else if (spec->tier != TIER_ORG && !preset->self_serve) {
            g_autofree char *text =
                g_strdup_printf("only an org server can reach preset \"%s\"", preset->name);
            warn(r, spec, text);
        }
    }
}

static bool looks_like_server(Span value) {
    return span_get(value, "command").data || span_get(value, "url").data;
}

static ServerSpec *read_entry(Reader *r, const FileEntry *entry) {
    Document *document = r->file->document;
    SpecOrigin origin = r->origin;
    origin.name = entry->name;
    origin.app = entry->app;
    origin.rules = span_of(entry->rules);
    g_autoptr(ServerSpec) spec = spec_read(document, entry->id, entry->entry, &origin);
    check_agents(r, spec, entry->entry);
    g_autoptr(GError) error = document_take_error(document);
    if (!error)
        return g_steal_pointer(&spec);
    ServerSpec *aside = spec_set_aside(spec, error->message);
    g_autofree char *text = g_strconcat("set aside: ", error->message, NULL);
    warn(r, aside, text);
    /* One brace too few puts our own section here, and to go on without it would open every gate. */
    if (!looks_like_server(entry->entry) &&
        (spelling_nearest(entry->name, NAMES("governance", "routing"), NULL) >= 0 ||
         span_get(entry->entry, "issuer").data ||
         (g_str_equal(entry->name, "access") && span_type(entry->entry) == SPAN_ARRAY)))
        document_fail(document, entry->entry, "\"%s\" belongs at the top of the file, not among the servers",
                      entry->name);
    return aside;
}

static bool is_served_here(const ServerFile *file, const FileEntry *entry, char *const *here) {
    for (; entry->project && !file->project && *here; here++)
        if (folders_same(*here, entry->project))
            return true;
    return !entry->project || file->project;
}

static void read_entries(Reader *r, const GPtrArray *entries) {
    g_auto(GStrv) here = folders_current();
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    /* An error from elsewhere in the file must not be taken for an entry's. */
    for (guint i = 0; i < entries->len && document_check(r->file->document, NULL); i++) {
        const FileEntry *entry = entries->pdata[i];
        if (!is_served_here(r->file, entry, here) || !g_hash_table_add(ids, entry->id))
            continue;
        g_autoptr(ServerSpec) spec = read_entry(r, entry);
        if (spec->warning)
            warn(r, spec, spec->warning);
        if (spec_is_switchboard(spec))
            warn(r, spec, "skipped, because it is Switchboard itself");
        else
            g_ptr_array_add(r->servers, g_steal_pointer(&spec));
    }
}

static void read_owners(Reader *r, const char *key, Tier tier, const char *const *known) {
    Document *document = r->file->document;
    for (SpanIter it = span_iter(document_map(document, document_root(document), key)); span_next(&it);) {
        g_autofree char *owner = span_string(it.key);
        if (!*owner || span_type(it.value) != SPAN_OBJECT)
            document_fail(document, it.key, "each of \"%s\" must be a named object", key);
        document_only(document, it.value, known);
        r->origin.tier = tier;
        r->origin.owner = owner;
        g_autoptr(GPtrArray) entries = server_file_entries_in(r->file, it.value);
        read_entries(r, entries);
    }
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

GPtrArray *servers_read(ServerFile *file, const Presets *presets) {
    /* A host's own user-level file serves whichever project the host has open, which is where it starts us.
     */
    bool is_users = file->app != &host_app_unknown && !file->project;
    g_autofree char *workspace = file->path && !is_users ? host_file_project(file->path) : NULL;
    Reader reader = {
        file, presets, g_ptr_array_new_with_free_func((GDestroyNotify)spec_unref), {.workspace = workspace}};
    read_entries(&reader, file->entries);
    read_owners(&reader, "channels", TIER_CHANNEL, NAMES("mcpServers", "servers"));
    read_owners(&reader, "users", TIER_USER, NAMES("mcpServers", "servers", "presets", "groups"));
    if (!reader.servers->len && !file->entries->len)
        warn_of_misplaced(file->warnings, document_root(file->document));
    return reader.servers;
}
