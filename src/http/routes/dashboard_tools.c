#include "http/routes/dashboard_tools.h"

#include "audit/query.h"
#include "base/json/writer.h"
#include "catalog/reserved.h"
#include "review/held.h"
#include "store/tables/catalog_analysis.h"
#include "telemetry/activity.h"

#include <string.h>

enum { PAGE_TOOLS = 50, SUMMARY_CHARS = 200, MAX_QUERY_CHARS = 200, MAX_TWINS = 20 };

typedef struct {
    const Server *server;
    const Tool *tool;
} Row;

/* Tells apart the tools of one id: those of several owners, and those that differ for one user. */
static void version_of(Row row, char version[HASH_SIZE]) {
    const ServerSpec *spec = row.server->spec;
    g_autofree char *text =
        g_strjoin("\n", row.tool->id, row.tool->hash, tier_name(spec->tier), spec->owner, NULL);
    hash_text(text, version);
}

/* Of Row: every owner's tools. One that many users' own listings have alike is there once. */
static GArray *all_rows(const Catalog *catalog) {
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint s = 0; s < catalog->servers->len; s++) {
        const Server *server = catalog->servers->pdata[s];
        for (size_t i = 0; server->listing && !server->spec->disabled && i < server->listing->count; i++) {
            Row row = {server, &server->listing->tools[i]};
            if (g_hash_table_add(seen, g_strconcat(server->spec->fingerprint, row.tool->hash, NULL)))
                g_array_append_val(rows, row);
        }
    }
    return rows;
}

static void write_row(GString *out, const Scope *scope, Row row) {
    const ServerSpec *spec = row.server->spec;
    Traits traits = server_policy(row.server, row.tool)->traits;
    char version[HASH_SIZE];
    version_of(row, version);
    write_string(out, "tool_id", row.tool->id);
    write_string(out, "version", version);
    write_string(out, "server_id", spec->id);
    write_string(out, tier_name(spec->tier), spec->owner);
    write_string(out, "listed_for", row.server->user);
    write_string(out, "class", traits_class(traits));
    write_bool(out, "pii", traits.pii);
    write_string(out, "gate", gate_name(scope, row.server, row.tool));
}

typedef struct {
    GStrv words; /* in lower case */
    const char *server, *class, *gate;
    gint64 cluster, offset;
} Filter;

static void filter_clear(Filter *self) {
    g_strfreev(self->words);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

/* Most text is ASCII, for which this is many times quicker. */
static char *lower_case(const char *text) {
    return g_str_is_ascii(text) ? g_ascii_strdown(text, -1) : g_utf8_strdown(text, -1);
}

static bool read_filter(WebRequest *request, Filter *filter, GError **error) {
    const char *typed = web_filter(request, "q");
    g_autofree char *valid = g_utf8_make_valid(typed ? typed : "", -1);
    g_autofree char *flat = text_flatten(valid, MAX_QUERY_CHARS);
    g_autofree char *lower = lower_case(flat);
    *filter = (Filter){g_strsplit(lower, " ", -1), web_filter(request, "server"),
                       web_filter(request, "class"), .gate = web_filter(request, "gate")};
    return audit_parse_number("cluster", web_query(request, "cluster"), 1, G_MAXINT64, &filter->cluster,
                              error) &&
           audit_parse_number("offset", web_query(request, "offset"), 0, G_MAXINT64, &filter->offset, error);
}

typedef enum { MATCH_ID, MATCH_TEXT, MATCH_NONE } Match;

static Match match_words(const Tool *tool, char *const *words) {
    g_autofree char *id = *words ? lower_case(tool->id) : NULL;
    g_autofree char *description = NULL;
    for (; *words; words++) {
        if (strstr(id, *words))
            continue;
        description = description ? description : lower_case(tool->description);
        if (!strstr(description, *words))
            return MATCH_NONE;
    }
    return description ? MATCH_TEXT : MATCH_ID;
}

static bool has_standing(const Scope *scope, Row row, const Filter *filter) {
    Traits traits = server_policy(row.server, row.tool)->traits;
    bool of_class = !filter->class || g_str_equal(filter->class, traits_class(traits)) ||
                    (traits.pii && g_str_equal(filter->class, "pii"));
    return of_class && (!filter->gate || g_str_equal(filter->gate, gate_name(scope, row.server, row.tool))) &&
           (!filter->cluster || catalog_similarity(scope->catalog, row.tool).cluster == filter->cluster);
}

static void count(GHashTable *counts, const void *key) {
    g_hash_table_insert(counts, (void *)key,
                        GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, key)) + 1));
}

/* Gives the rows whose ids hold the words, then those whose descriptions do. Each server's matches are
 * counted, also while another is chosen. */
static GArray *select_rows(const Scope *scope, const GArray *rows, const Filter *filter,
                           GHashTable *by_server) {
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(Row));
    g_autoptr(GArray) weaker = g_array_new(FALSE, FALSE, sizeof(Row));
    for (guint i = 0; i < rows->len; i++) {
        Row row = g_array_index(rows, Row, i);
        Match match = has_standing(scope, row, filter) ? match_words(row.tool, filter->words) : MATCH_NONE;
        if (match == MATCH_NONE)
            continue;
        count(by_server, row.server->spec->id);
        if (!filter->server || g_str_equal(filter->server, row.server->spec->id))
            g_array_append_val(match == MATCH_ID ? chosen : weaker, row);
    }
    return g_array_append_vals(chosen, weaker->data, weaker->len);
}

static void write_servers(GString *out, GHashTable *by_server) {
    g_autofree char **ids = (char **)g_hash_table_get_keys_as_array(by_server, NULL);
    list_sort(ids);
    write_array(out, "servers");
    for (char **id = ids; *id; id++) {
        write_object(out, NULL);
        write_string(out, "server_id", *id);
        write_int(out, "tools", GPOINTER_TO_UINT(g_hash_table_lookup(by_server, *id)));
        write_object_end(out);
    }
    write_array_end(out);
}

/* Only their labels are in the store, and the catalog can be browsed without them. */
static void write_clusters(GString *out, Store *store, const Catalog *catalog, const GArray *rows) {
    g_autoptr(GHashTable) sizes = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < rows->len; i++)
        count(sizes, GUINT_TO_POINTER(catalog_similarity(catalog, g_array_index(rows, Row, i).tool).cluster));
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(GPtrArray) clusters = clusters_get(sql);
    write_array(out, "clusters");
    for (guint i = 0; i < clusters->len; i++) {
        const StoredCluster *cluster = clusters->pdata[i];
        guint size = GPOINTER_TO_UINT(g_hash_table_lookup(sizes, GUINT_TO_POINTER(cluster->id)));
        if (!size)
            continue;
        write_object(out, NULL);
        write_int(out, "id", cluster->id);
        write_string(out, "label", cluster->label);
        write_int(out, "tools", size);
        write_object_end(out);
    }
    write_array_end(out);
}

static void write_summary(GString *out, const char *description) {
    g_autofree char *summary = text_abridge(description, SUMMARY_CHARS);
    write_string(out, "summary", summary);
}

void dashboard_reply_tools(WebRequest *request) {
    g_auto(Filter) filter = {0};
    g_autoptr(GError) error = NULL;
    if (!read_filter(request, &filter, &error)) {
        web_fail(request, error);
        return;
    }
    g_autoptr(Scope) scope = service_scope(request->service, &(Caller){.manages = true});
    g_autoptr(GArray) rows = all_rows(scope->catalog);
    g_autoptr(GHashTable) by_server = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) chosen = select_rows(scope, rows, &filter, by_server);
    GString *out = g_string_new("{");
    write_int(out, "all", rows->len);
    write_int(out, "matching", chosen->len);
    write_int(out, "page_size", PAGE_TOOLS);
    write_array(out, "tools");
    for (gint64 i = filter.offset; i < chosen->len && i - filter.offset < PAGE_TOOLS; i++) {
        Row row = g_array_index(chosen, Row, i);
        write_object(out, NULL);
        write_row(out, scope, row);
        write_summary(out, row.tool->description);
        write_object_end(out);
    }
    write_array_end(out);
    write_servers(out, by_server);
    write_clusters(out, request->service->store, scope->catalog, rows);
    write_object_end(out);
    web_reply_take(request, 200, "application/json", out);
}

/* The first of that id, unless one has the version: a link to a tool outlasts a change to it. */
static Row find_row(const GArray *rows, const char *id, const char *wanted) {
    Row found = {0};
    for (guint i = 0; id && i < rows->len; i++) {
        Row row = g_array_index(rows, Row, i);
        if (!g_str_equal(row.tool->id, id))
            continue;
        char version[HASH_SIZE];
        version_of(row, version);
        if (!found.tool || g_strcmp0(version, wanted) == 0)
            found = row;
    }
    return found;
}

static bool reserves(const Reserved *reserved, Row row) {
    for (guint i = 0; !reserved->whole && i < reserved->tools->len; i++)
        if (&row.server->listing->tools[g_array_index(reserved->tools, guint, i)] == row.tool)
            return true;
    return reserved->whole;
}

static void write_access(GString *out, Row row) {
    write_array(out, "reserved_for");
    for (guint i = 0; row.server->reserved && i < row.server->reserved->len; i++) {
        const Reserved *reserved = &g_array_index(row.server->reserved, Reserved, i);
        if (!reserves(reserved, row))
            continue;
        write_object(out, NULL);
        write_list(out, "groups", reserved->rule->groups);
        write_list(out, "users", reserved->rule->users);
        write_object_end(out);
    }
    write_array_end(out);
}

static void write_twins(GString *out, const Catalog *catalog, const GArray *rows, const Tool *tool) {
    guint twins = catalog_similarity(catalog, tool).twins;
    write_array(out, "twins");
    for (guint i = 0, written = 0; twins && i < rows->len && written < MAX_TWINS; i++) {
        const Tool *other = g_array_index(rows, Row, i).tool;
        if (g_str_equal(other->id, tool->id) || catalog_similarity(catalog, other).twins != twins)
            continue;
        write_string(out, NULL, other->id);
        written++;
    }
    write_array_end(out);
}

/* Copies the items of one of the report's lists that are about this tool. */
static void write_own_items(GString *out, const char *report, const char *key, Row row) {
    write_array(out, key);
    for (SpanIter it = span_iter(span_get(span_of(report), key)); span_next(&it);) {
        g_autofree char *user = span_string(span_get(it.value, "user"));
        if (span_is_string(span_get(it.value, "tool_id"), row.tool->id) &&
            g_strcmp0(user, row.server->user) == 0)
            write_span(out, NULL, it.value);
    }
    write_array_end(out);
}

static bool write_history(GString *out, Store *store, const Config *config, Row row, GError **error) {
    g_autofree char *report = review_report_on(store, config, row.server->spec, error);
    if (!report)
        return false;
    write_own_items(out, report, "findings", row);
    write_own_items(out, report, "changes", row);
    g_autoptr(Sql) sql = store_snapshot(store);
    activity_write_use(sql, store_project(store), row.tool->id, out);
    return sql_finish(sql, error);
}

void dashboard_reply_tool(WebRequest *request) {
    Service *service = request->service;
    g_autoptr(Scope) scope = service_scope(service, &(Caller){.manages = true});
    g_autoptr(GArray) rows = all_rows(scope->catalog);
    Row row = find_row(rows, web_query(request, "id"), web_query(request, "version"));
    if (!row.tool) {
        web_refuse(request, 404, "no server that is switched on lists this tool");
        return;
    }
    g_autoptr(GString) out = g_string_new("{");
    write_row(out, scope, row);
    write_string(out, "title", row.tool->title);
    write_string(out, "description", row.tool->description);
    write_string(out, "reason", row.tool->reason);
    write_span(out, "definition", row.tool->definition);
    write_access(out, row);
    write_twins(out, scope->catalog, rows, row.tool);
    telemetry_flush(service->telemetry);
    g_autoptr(GError) error = NULL;
    if (!write_history(out, service->store, scope->catalog->config, row, &error)) {
        web_fail(request, error);
        return;
    }
    write_object_end(out);
    web_reply_take(request, 200, "application/json", g_steal_pointer(&out));
}

void dashboard_reply_held(WebRequest *request) {
    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) all = held_list(request->service->store, catalog, &error);
    if (!all) {
        web_fail(request, error);
        return;
    }
    GString *out = g_string_new("{");
    write_array(out, "held");
    for (guint i = 0; i < all->len; i++) {
        const Held *held = all->pdata[i];
        write_object(out, NULL);
        write_string(out, "tool_id", held->id);
        write_bool(out, "is_instructions", !*held->name);
        write_string(out, "user", held->user);
        write_string(out, "backend", held->definition);
        write_string(out, "version", held->hash);
        write_string(out, "reason", held->reason);
        write_span(out, "definition", span_of(held->body));
        write_string(out, "diff", held->diff);
        write_object_end(out);
    }
    write_array_end(out);
    write_object_end(out);
    web_reply_take(request, 200, "application/json", out);
}
