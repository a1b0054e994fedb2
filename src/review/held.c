#include "review/held.h"

#include "base/json/writer.h"
#include "review/diff.h"
#include "review/report.h"
#include "review/verdicts.h"

static void held_free(void *data) {
    Held *self = data;
    char *texts[] = {self->definition, self->user,   self->server_id, self->id,  self->name,
                     self->hash,       self->reason, self->body,      self->diff};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_clear_pointer(&self->copies, g_ptr_array_unref);
    g_free(self);
}

static void add_backend(Sql *sql, const ReviewedBackend *backend, GPtrArray *found) {
    BackendKey key = {.definition = backend->definition, .user = backend->user};
    g_autoptr(GHashTable) reviews = reviews_get(sql, &key);
    g_autoptr(GPtrArray) listed = verdicts_listed(reviews);
    for (guint i = 0; i < listed->len; i++) {
        const StoredReview *review = listed->pdata[i];
        if (!verdict_status(review) || review->status == TOOL_BROKEN)
            continue;
        bool changed = review->baseline.served && !g_str_equal(review->baseline.hash, review->hash);
        g_autofree char *before = changed ? review_body(sql, &key, review->name, true) : NULL;
        Held *held = g_new(Held, 1);
        *held = (Held){.definition = g_strdup(backend->definition),
                       .user = g_strdup(backend->user),
                       .server_id = g_strdup(backend->server_id),
                       .id = verdict_subject(backend->server_id, review->name),
                       .name = g_strdup(review->name),
                       .hash = g_strdup(review->hash),
                       .reason = g_strdup(verdict_reason(review)),
                       .body = review_body(sql, &key, review->name, false)};
        held->diff = diff_definitions(span_of(before), span_of(held->body));
        g_ptr_array_add(found, held);
    }
}

static char *version_of(const Held *held) {
    return g_strjoin("/", held->definition, held->hash, held->name, held->reason, NULL);
}

/* Each user's own process may tell of a change before everyone's does. It is still one version to read. */
static void fold_copies(GPtrArray *found) {
    g_autoptr(GHashTable) everyones = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < found->len; i++)
        if (!((const Held *)found->pdata[i])->user)
            g_hash_table_insert(everyones, version_of(found->pdata[i]), found->pdata[i]);
    for (guint i = found->len; i-- > 0;) {
        g_autofree char *version = version_of(found->pdata[i]);
        Held *original = g_hash_table_lookup(everyones, version);
        if (!original || original == found->pdata[i])
            continue;
        if (!original->copies)
            original->copies = g_ptr_array_new_with_free_func(held_free);
        g_ptr_array_add(original->copies, g_ptr_array_steal_index(found, i));
    }
}

GPtrArray *held_list(Store *store, const Catalog *catalog, GError **error) {
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(held_free);
    g_autoptr(Sql) sql = store_snapshot(store);
    g_autoptr(GPtrArray) backends = report_backends(sql, catalog);
    for (guint i = 0; i < backends->len; i++)
        add_backend(sql, backends->pdata[i], found);
    fold_copies(found);
    return sql_finish(sql, error) ? g_steal_pointer(&found) : NULL;
}

static void record_approval(Sql *sql, const Held *held, AuditActor actor) {
    g_autoptr(GString) details = g_string_new("{");
    write_string(details, "version", held->hash);
    write_string(details, "user", held->user);
    write_object_end(details);
    audit_log_add(sql, &(AuditRecord){actor, *held->name ? "approve.tool" : "approve.instructions",
                                      .target = held->id, .details = details->str});
}

static void approve(Sql *sql, const Held *held, AuditActor actor) {
    BackendKey key = {.definition = held->definition, .user = held->user};
    if (!review_approve(sql, &key, held->name, held->hash))
        sql_fail(sql, STORE_ERROR_INVALID, "a definition changed again just now, so nothing was approved");
    record_approval(sql, held, actor);
}

bool held_approve(Store *store, const GPtrArray *versions, AuditActor actor, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    for (guint i = 0; i < versions->len; i++) {
        const Held *held = versions->pdata[i];
        approve(sql, held, actor);
        for (guint c = 0; held->copies && c < held->copies->len; c++)
            approve(sql, held->copies->pdata[c], actor);
    }
    return sql_finish(sql, error);
}
