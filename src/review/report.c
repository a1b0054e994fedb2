#include "review/report.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "review/verdicts.h"
#include "store/tables/catalog_analysis.h"

#include <string.h>

enum { SHOWN_CHANGES = 100 };

typedef struct {
    gint64 at;
    char *json;
} Change;

typedef struct {
    const Config *config; /* or NULL */
    size_t tools;
    GString *withheld, *findings; /* items of JSON arrays */
    GHashTable *members;          /* a cluster's id to its tools' ids */
    GArray *changes;
    GHashTable *readers; /* the ids of the tools that only look read-only */
} Report;

/* One tool of the report. */
typedef struct {
    const ReviewedBackend *backend;
    const StoredReview *review;
    char *id;
} Item;

GPtrArray *report_backends(Sql *sql, const Catalog *catalog) {
    GPtrArray *backends = reviews_backends(sql);
    if (!catalog)
        return backends;
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = catalog->servers->len; i-- > 0;) {
        const ServerSpec *spec = ((const Server *)catalog->servers->pdata[i])->spec;
        if (!spec->disabled)
            g_hash_table_insert(ids, (char *)spec->definition, spec->id);
    }
    for (guint i = backends->len; i-- > 0;) {
        ReviewedBackend *backend = backends->pdata[i];
        g_free(backend->server_id);
        backend->server_id = g_strdup(g_hash_table_lookup(ids, backend->definition));
        if (!backend->server_id)
            g_ptr_array_remove_index(backends, i);
    }
    return backends;
}

static void write_finding(GString *out, const Item *item, const char *kind, const char *message,
                          const char *suggestion) {
    write_object(out, NULL);
    write_string(out, "tool_id", item->id);
    write_string(out, "user", item->backend->user);
    write_string(out, "kind", kind);
    write_string(out, "message", message);
    write_string(out, "suggestion", suggestion);
    write_object_end(out);
}

/* Approves this one thing and no other. The id is a stranger's text, which the owner will paste in a shell.
 */
static char *approve_command(const Item *item) {
    bool plain = !item->id[strspn(item->id, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./")];
    g_autofree char *word = plain ? g_strdup(item->id) : g_shell_quote(item->id);
    return g_strconcat("switchboard mcp approve ", *item->review->name ? "" : "--instructions ", word, NULL);
}

static void add_withheld(Report *self, const Item *item) {
    const StoredReview *review = item->review;
    bool held = verdict_status(review) == TOOL_HELD;
    g_autofree char *message = g_strconcat(
        *review->name ? "" : "all its tools are held for its instructions: ", verdict_reason(review),
        review->status ? NULL : ": ", review->opinion_note, NULL);
    g_autofree char *command = approve_command(item);
    write_finding(self->withheld, item, held ? "held" : "broken", message,
                  held || !review->status ? command : NULL);
}

static bool is_settled_by_config(const Report *self, const Item *item) {
    ToolSettings set = self->config
                           ? config_tool_settings(self->config, item->backend->server_id, item->review->name)
                           : (ToolSettings){0};
    return set.read_only || set.destructive || set.hidden == STATED_YES;
}

static char *suggest_override(const Report *self, const Item *item, Span setting) {
    if (is_settled_by_config(self, item))
        return NULL;
    GString *out = g_string_new("{");
    write_object(out, "governance");
    write_object(out, "tools");
    write_span(out, item->id, setting);
    return g_string_free(g_string_append(out, "}}}"), FALSE);
}

static void add_stored(Report *self, const Item *item, const char *items) {
    g_autofree char *list = g_strconcat("[", items ? items : "", "]", NULL);
    for (SpanIter it = span_iter(span_of(list)); span_next(&it);) {
        g_autofree char *kind = span_string(span_get(it.value, "kind"));
        g_autofree char *message = span_string(span_get(it.value, "message"));
        Span setting = span_get(it.value, "setting");
        g_autofree char *suggestion = setting.data ? suggest_override(self, item, setting) : NULL;
        bool overruled = item->review->opinion && g_strcmp0(kind, "off_topic") == 0;
        if (!overruled && (suggestion || !setting.data))
            write_finding(self->findings, item, kind, message, suggestion);
    }
}

static void add_review(Report *self, const ReviewedBackend *backend, const StoredReview *review) {
    g_autofree char *id = verdict_subject(backend->server_id, review->name);
    Item item = {backend, review, id};
    if (verdict_status(review))
        add_withheld(self, &item);
    if (!*review->name)
        return;
    self->tools++;
    if (verdict_only_looks_read_only(review) && !verdict_status(review) && !is_settled_by_config(self, &item))
        g_hash_table_add(self->readers, g_strdup(id));
    add_stored(self, &item, review->findings);
    add_stored(self, &item, review->remarks);
    if (review->opinion == OPINION_POOR || review->opinion == OPINION_OFF_TOPIC) {
        g_autofree char *message = g_strconcat("the LLM says: ", review->opinion_note, NULL);
        write_finding(self->findings, &item, review->opinion == OPINION_POOR ? "description" : "off_topic",
                      message, NULL);
    }
    GPtrArray *members = g_hash_table_lookup(self->members, GUINT_TO_POINTER(review->cluster));
    if (!members) {
        members = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(self->members, GUINT_TO_POINTER(review->cluster), members);
    }
    g_ptr_array_add(members, g_steal_pointer(&id));
}

static int newest_first(const void *a, const void *b) {
    gint64 x = ((const Change *)a)->at;
    gint64 y = ((const Change *)b)->at;
    return (x < y) - (x > y);
}

static void change_clear(void *data) {
    g_free(((Change *)data)->json);
}

static void add_changes(Report *self, const ReviewedBackend *backend, const GPtrArray *changes) {
    for (guint i = 0; i < changes->len; i++) {
        const StoredChange *stored = changes->pdata[i];
        g_autofree char *id = verdict_subject(backend->server_id, stored->name);
        GString *out = g_string_new("{");
        write_string(out, "tool_id", id);
        write_string(out, "user", backend->user);
        write_string(out, "kind", stored->kind);
        write_int(out, "at", stored->at / G_USEC_PER_SEC);
        write_string(out, "diff", stored->diff);
        write_object_end(out);
        Change change = {stored->at, g_string_free(out, FALSE)};
        g_array_append_val(self->changes, change);
    }
    g_array_sort(self->changes, newest_first);
    g_array_set_size(self->changes, MIN(self->changes->len, SHOWN_CHANGES));
}

static void add_backend(Report *self, Sql *sql, const ReviewedBackend *backend) {
    BackendKey key = {.definition = backend->definition, .user = backend->user};
    g_autoptr(GHashTable) reviews = reviews_get(sql, &key);
    g_autoptr(GPtrArray) listed = verdicts_listed(reviews);
    for (guint i = 0; i < listed->len; i++)
        add_review(self, backend, listed->pdata[i]);
    g_autoptr(GPtrArray) changes = changes_get(sql, &key, SHOWN_CHANGES);
    add_changes(self, backend, changes);
}

static void write_cluster(GString *out, const Report *self, guint id, const char *label) {
    const GPtrArray *members = g_hash_table_lookup(self->members, GUINT_TO_POINTER(id));
    if (!members)
        return;
    write_object(out, NULL);
    write_int(out, "id", id);
    write_string(out, "label", label);
    write_int(out, "size", members->len);
    write_array(out, "tools");
    for (guint i = 0; i < members->len; i++)
        write_string(out, NULL, members->pdata[i]);
    write_array_end(out);
    write_object_end(out);
}

/* One piece of config for them all: it is no flaw of each tool, and a config has room for one `governance`.
 */
static void write_readers(GString *out, const Report *self) {
    if (!g_hash_table_size(self->readers))
        return;
    g_autofree char **ids = (char **)g_hash_table_get_keys_as_array(self->readers, NULL);
    list_sort(ids);
    g_autoptr(GString) config = g_string_new("{\"governance\":{\"tools\":{");
    for (char **id = ids; *id; id++)
        write_span(config, *id, span_of("{\"read_only\":true}"));
    write_object(out, "look_read_only");
    write_int(out, "tools", g_hash_table_size(self->readers));
    write_string(out, "suggestion", g_string_append(config, "}}}")->str);
    write_object_end(out);
}

static void write_report(GString *out, const Report *self, Sql *sql) {
    write_int(out, "tools", (gint64)self->tools);
    write_array(out, "findings");
    g_string_append_printf(out, "%s%s%s", self->withheld->str,
                           self->withheld->len && self->findings->len ? "," : "", self->findings->str);
    write_array_end(out);
    write_readers(out, self);
    write_array(out, "clusters");
    g_autoptr(GPtrArray) clusters = clusters_get(sql);
    for (guint i = 0; i < clusters->len; i++) {
        const StoredCluster *cluster = clusters->pdata[i];
        write_cluster(out, self, cluster->id, cluster->label);
    }
    write_cluster(out, self, 0, "not yet clustered");
    write_array_end(out);
    write_array(out, "changes");
    for (guint i = 0; i < self->changes->len; i++)
        write_span(out, NULL, span_of(g_array_index(self->changes, Change, i).json));
    write_array_end(out);
    g_auto(AnalysisState) state = analysis_state_get(sql);
    if (state.llm_error && (!self->config || self->config->llm.configured)) {
        write_object(out, "llm");
        write_string(out, "error", state.llm_error);
        write_int(out, "retry_at", state.llm_retry_at / G_USEC_PER_SEC);
        write_object_end(out);
    }
}

char *review_report(Store *store, const Catalog *catalog, const char *server_id, GError **error) {
    g_autoptr(GString) withheld = g_string_new(NULL);
    g_autoptr(GString) findings = g_string_new(NULL);
    g_autoptr(GHashTable) members =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(Change));
    g_array_set_clear_func(changes, change_clear);
    g_autoptr(GHashTable) readers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Report self = {catalog ? catalog->config : NULL, 0, withheld, findings, members, changes, readers};

    g_autoptr(Sql) sql = store_snapshot(store);
    g_autoptr(GPtrArray) backends = report_backends(sql, catalog);
    for (guint i = 0; i < backends->len; i++) {
        const ReviewedBackend *backend = backends->pdata[i];
        if (!server_id || g_str_equal(server_id, backend->server_id))
            add_backend(&self, sql, backend);
    }
    g_autoptr(GString) out = g_string_new("{");
    write_report(out, &self, sql);
    write_object_end(out);
    return sql_finish(sql, error) ? g_string_free(g_steal_pointer(&out), FALSE) : NULL;
}

char *review_report_on(Store *store, const Config *config, const ServerSpec *spec, GError **error) {
    GPtrArray *servers = g_ptr_array_new_with_free_func((GDestroyNotify)server_unref);
    g_ptr_array_add(servers, server_new(spec, NULL, NULL, false, config));
    g_autoptr(Catalog) alone = catalog_new(config, servers, NULL);
    return review_report(store, alone, spec->id, error);
}
