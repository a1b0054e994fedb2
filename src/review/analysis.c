#include "review/analysis.h"

#include "base/json/writer.h"
#include "catalog/index.h"
#include "store/locks.h"

enum { WRITES_PER_TURN = 1000 }; /* so that a new backend's writes never wait long */

/* By content and not by address, since each snapshot may rebuild a listing that has not changed. */
static char *content_key(const Server *server) {
    return g_strjoin(" ", server->spec->definition, server->listing->content_hash, server->user, NULL);
}

BackendKey analysed_tool_key(const AnalysedTool *self) {
    return (BackendKey){.definition = self->server->spec->definition, .user = self->server->user};
}

static Analysis *analysis_new(const GPtrArray *servers, Cancel *cancel) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GArray *members = g_array_new(FALSE, FALSE, sizeof(AnalysedTool));
    for (guint i = 0; i < servers->len; i++) {
        const Server *server = servers->pdata[i];
        if (!server->listing || !g_hash_table_add(seen, content_key(server)))
            continue;
        for (size_t j = 0; j < server->listing->count; j++) {
            AnalysedTool member = {server, &server->listing->tools[j], .remarks = g_string_new(NULL)};
            g_array_append_val(members, member);
        }
    }
    Analysis *self = g_new(Analysis, 1);
    *self = (Analysis){.count = members->len,
                       .reviews = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref),
                       .cancel = cancel};
    self->members = (AnalysedTool *)(void *)g_array_free(members, FALSE);
    return self;
}

void analysis_free(Analysis *self) {
    for (size_t i = 0; i < self->count; i++)
        g_string_free(self->members[i].remarks, TRUE);
    g_free(self->members);
    g_ptr_array_unref(self->reviews);
    g_free(self);
}

void analysis_signature(const Catalog *catalog, char signature[HASH_SIZE]) {
    g_autoptr(GString) all = g_string_new(NULL);
    for (guint i = 0; i < catalog->servers->len; i++) {
        const Server *server = catalog->servers->pdata[i];
        if (!server->listing)
            continue;
        g_autofree char *key = content_key(server);
        write_string(all, server->spec->id, key);
        write_bool(all, NULL, index_has_vectors(server->listing->index));
    }
    hash_bytes(all->str, all->len, signature);
}

/* Sets `current` if the store holds an analysis of this very catalog. */
static bool load(Analysis *self, Store *store, const char *signature, bool *current, GError **error) {
    g_autoptr(Sql) sql = store_snapshot(store);
    g_auto(AnalysisState) state = analysis_state_get(sql);
    *current = g_strcmp0(state.signature, signature) == 0;
    GHashTable *reviews = NULL;
    for (AnalysedTool *member = self->members; member != self->members + self->count; member++) {
        if (member->tool == member->server->listing->tools) {
            BackendKey key = analysed_tool_key(member);
            g_ptr_array_add(self->reviews, reviews = reviews_get(sql, &key));
        }
        StoredReview *review = g_hash_table_lookup(reviews, member->tool->name);
        member->review = review && g_str_equal(review->hash, member->tool->hash) ? review : NULL;
        *current &= member->review && member->review->analysed;
        if (member->review)
            member->similarity = (Similarity){review->twins, review->cluster};
    }
    return sql_finish(sql, error);
}

/* A new cluster is written in the same turn as its first member, since an empty one may be dropped. */
static bool save_member(Sql *sql, AnalysedTool *member, const GPtrArray *labels, guint *ids) {
    if (member->similarity.cluster >= NEW_CLUSTER) {
        guint place = member->similarity.cluster - NEW_CLUSTER;
        if (!ids[place])
            ids[place] = cluster_add(sql, labels->pdata[place], false);
        member->similarity.cluster = ids[place];
    }
    StoredReview *review = member->review;
    const char *remarks = member->remarks->len ? member->remarks->str : NULL;
    if (!review ||
        (review->analysed && review->twins == member->similarity.twins &&
         review->cluster == member->similarity.cluster && g_strcmp0(review->remarks, remarks) == 0))
        return false;
    review->twins = member->similarity.twins;
    review->cluster = member->similarity.cluster;
    g_free(review->remarks);
    review->remarks = g_strdup(remarks);
    BackendKey key = analysed_tool_key(member);
    analysis_put(sql, &key, review);
    return true;
}

static bool save(Analysis *self, Store *store, const GPtrArray *labels, const char *signature,
                 GError **error) {
    g_autofree guint *ids = g_new0(guint, labels->len + 1);
    size_t next = 0;
    do {
        if (cancel_requested(self->cancel))
            return fail(error, SB_ERROR_CANCELLED, "cancelled");
        g_autoptr(Sql) sql = store_write(store);
        for (size_t writes = 0; next < self->count && writes < WRITES_PER_TURN; next++)
            writes += save_member(sql, &self->members[next], labels, ids);
        /* Only the last turn signs, so that nobody takes a half-written analysis for a whole one. */
        analysis_signature_put(sql, next == self->count ? signature : NULL);
        if (next == self->count)
            clusters_drop_empty(sql);
        if (!sql_finish(sql, error))
            return false;
    } while (next < self->count);
    return true;
}

Analysis *analysis_run(Store *store, const Catalog *catalog, Cancel *cancel, GError **error) {
    char signature[HASH_SIZE];
    analysis_signature(catalog, signature);
    /* So that two processes do not found one cluster twice. */
    g_autoptr(StoreLock) turn = store_lock_patiently(store, "survey", cancel, NULL);
    g_autoptr(Analysis) self = analysis_new(catalog->servers, cancel);
    bool current = false;
    if (self->count && !load(self, store, signature, &current, error))
        return NULL;
    if (current)
        return g_steal_pointer(&self);
    similarity_compare(self);
    clusters_find_strays(self);
    g_autoptr(GPtrArray) labels = clusters_assign(self);
    return save(self, store, labels, signature, error) ? g_steal_pointer(&self) : NULL;
}

GHashTable *analysis_results(const Analysis *self) {
    GHashTable *results = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t first = 0; first < self->count;) {
        const Server *server = self->members[first].server;
        Similarity *similarities = g_new(Similarity, server->listing->count);
        for (size_t i = 0; i < server->listing->count; i++)
            similarities[i] = self->members[first++].similarity;
        g_hash_table_insert(results, content_key(server), similarities);
    }
    return results;
}

GHashTable *analysis_similarity(GHashTable *results, const GPtrArray *servers) {
    GHashTable *similarity = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; results && i < servers->len; i++) {
        const Server *server = servers->pdata[i];
        g_autofree char *key = server->listing ? content_key(server) : NULL;
        const Similarity *found = key ? g_hash_table_lookup(results, key) : NULL;
        for (size_t j = 0; found && j < server->listing->count; j++)
            g_hash_table_insert(similarity, &server->listing->tools[j], g_memdup2(&found[j], sizeof *found));
    }
    return similarity;
}

GHashTable *review_analyse_readonly(Store *store, const Catalog *catalog) {
    char signature[HASH_SIZE];
    analysis_signature(catalog, signature);
    g_autoptr(Analysis) self = analysis_new(catalog->servers, NULL);
    bool current = false;
    if (!load(self, store, signature, &current, NULL) || !current) {
        similarity_compare(self);
        if (catalog->config->llm.configured) /* no other judge reads clusters */
            g_ptr_array_unref(clusters_assign(self));
    }
    return analysis_results(self);
}

GHashTable *review_similarity_alone(const GPtrArray *servers) {
    g_autoptr(Analysis) self = analysis_new(servers, NULL);
    similarity_compare(self);
    g_autoptr(GHashTable) results = analysis_results(self);
    return analysis_similarity(results, servers);
}

bool review_analyse(Store *store, const Catalog *catalog, GError **error) {
    g_autoptr(Analysis) self = analysis_run(store, catalog, NULL, error);
    return self != NULL;
}
