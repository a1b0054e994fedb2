/* Files tools by meaning. The store keeps only labels and members. Centres are worked out from the members'
 * vectors, so the taxonomy survives a change of encoder. */
#include "catalog/dense.h"
#include "catalog/index.h"
#include "catalog/words.h"
#include "review/analysis.h"
#include "review/checks.h"

#include <math.h>
#include <string.h>

#define JOIN_COSINE 0.55F
#define SERVER_WEIGHT 2.0F
#define STRAY_SHARE 0.7F /* of its siblings' mean likeness to each other */
enum { MAX_CLUSTERS = 96, SPARE_CLUSTERS = 4, LABEL_WORDS = 3, MAX_LABEL_WORD_BYTES = 24 };

typedef struct {
    guint id;
    float *sum;
    int8_t *values; /* `sum` as a unit vector */
    float step;
} Centre;

static void centre_free(void *data) {
    Centre *self = data;
    g_free(self->sum);
    g_free(self->values);
    g_free(self);
}

static Centre *centre_new(guint id, size_t width) {
    Centre centre = {id, g_new0(float, width), g_new0(int8_t, width), 0};
    return g_memdup2(&centre, sizeof centre);
}

static void centre_add(Centre *self, Vector vector) {
    for (size_t i = 0; i < vector.width; i++)
        self->sum[i] += (float)vector.values[i] * vector.step;
    self->step = dense_quantize(self->sum, vector.width, self->values);
}

/* Its width is 0 if it has none. */
static Vector vector_of(const AnalysedTool *member) {
    const Listing *listing = member->server->listing;
    return index_has_vectors(listing->index)
               ? index_vector(listing->index, (size_t)(member->tool - listing->tools), VIEW_DESCRIPTION)
               : (Vector){0};
}

static float *mean_of(const AnalysedTool *members, size_t count) {
    float *mean = g_new0(float, vector_of(members).width + 1);
    for (size_t i = 0; i < count; i++) {
        Vector vector = vector_of(&members[i]);
        for (size_t j = 0; j < vector.width; j++)
            mean[j] += (float)vector.values[j] * vector.step / (float)count;
    }
    return mean;
}

/* A tool's subject. The encoder is trained to tell siblings apart, so by itself it files tools by their
 * action. Their server's mean restores the subject, and is short where the server has none. */
typedef struct {
    AnalysedTool *member;
    Vector vector; /* owns its values */
} Subject;

static void subject_clear(void *data) {
    g_free((int8_t *)((Subject *)data)->vector.values);
}

static Subject subject_of(AnalysedTool *member, const float *mean) {
    Vector own = vector_of(member);
    g_autofree float *blend = g_new(float, own.width);
    for (size_t j = 0; j < own.width; j++)
        blend[j] = (float)own.values[j] * own.step + (member->outlier ? 0 : SERVER_WEIGHT * mean[j]);
    int8_t *values = g_new(int8_t, own.width);
    return (Subject){member, {values, own.width, dense_quantize(blend, own.width, values)}};
}

static Centre *nearest(const GPtrArray *centres, Vector vector, float *cosine) {
    Centre *best = NULL;
    *cosine = -INFINITY;
    for (guint i = 0; i < centres->len; i++) {
        Centre *centre = centres->pdata[i];
        float likeness = vector_cosine(vector, (Vector){centre->values, vector.width, centre->step});
        if (likeness > *cosine) {
            *cosine = likeness;
            best = centre;
        }
    }
    return best;
}

static int by_hash(const void *a, const void *b) {
    return strcmp(((const Subject *)a)->member->tool->hash, ((const Subject *)b)->member->tool->hash);
}

/* Gives the members that have no cluster, shuffled, so that the first servers do not found them all. */
static GArray *gather_centres(Analysis *analysis, GPtrArray *centres) {
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    GArray *newcomers = g_array_new(FALSE, FALSE, sizeof(Subject));
    g_array_set_clear_func(newcomers, subject_clear);
    g_autofree float *mean = NULL;
    for (size_t i = 0; i < analysis->count; i++) {
        AnalysedTool *member = &analysis->members[i];
        if (!vector_of(member).width)
            continue;
        if (!mean || member->tool == member->server->listing->tools) {
            g_free(mean);
            mean = mean_of(member, member->server->listing->count);
        }
        Subject subject = subject_of(member, mean);
        guint id = member->similarity.cluster;
        if (!id) {
            g_array_append_val(newcomers, subject);
            continue;
        }
        Centre *centre = g_hash_table_lookup(by_id, GUINT_TO_POINTER(id));
        if (!centre) {
            g_hash_table_insert(by_id, GUINT_TO_POINTER(id), centre = centre_new(id, subject.vector.width));
            g_ptr_array_add(centres, centre);
        }
        centre_add(centre, subject.vector);
        subject_clear(&subject);
    }
    g_array_sort(newcomers, by_hash);
    return newcomers;
}

static GHashTable *counts_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static guint count_of(GHashTable *counts, const char *word) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, word));
}

static void count_words(GHashTable *counts, const AnalysedTool *member) {
    g_auto(GStrv) words = words_split(member->tool->id);
    for (char **word = words; *word; word++)
        if (strlen(*word) > 2 && strlen(*word) <= MAX_LABEL_WORD_BYTES && !word_is_stop(*word) &&
            !g_strv_contains((const char *const[]){"mcp", "server", "get", "list", "api", NULL}, *word))
            g_hash_table_replace(counts, g_strdup(*word), GUINT_TO_POINTER(count_of(counts, *word) + 1));
}

/* The words of its members' ids that are most common there, and most their own. */
static char *label_for(GHashTable *inside, GHashTable *everywhere) {
    GString *label = g_string_new(NULL);
    for (int i = 0; i < LABEL_WORDS && g_hash_table_size(inside); i++) {
        const char *best = "";
        double best_score = 0;
        GHashTableIter it;
        g_hash_table_iter_init(&it, inside);
        for (void *word, *count; g_hash_table_iter_next(&it, &word, &count);) {
            double score = GPOINTER_TO_UINT(count) / sqrt(count_of(everywhere, word));
            if (score > best_score || (score == best_score && strcmp(word, best) < 0)) {
                best = word;
                best_score = score;
            }
        }
        g_string_append_printf(label, "%s%s", i ? ", " : "", best);
        g_hash_table_remove(inside, best);
    }
    return g_string_free(label->len ? label : g_string_assign(label, "other"), FALSE);
}

static GPtrArray *label_new_clusters(const Analysis *analysis, guint count) {
    g_autoptr(GHashTable) everywhere = counts_new();
    g_autoptr(GPtrArray) insides = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    while (insides->len < count)
        g_ptr_array_add(insides, counts_new());
    for (size_t i = 0; count && i < analysis->count; i++) {
        const AnalysedTool *member = &analysis->members[i];
        count_words(everywhere, member);
        if (member->similarity.cluster >= NEW_CLUSTER)
            count_words(insides->pdata[member->similarity.cluster - NEW_CLUSTER], member);
    }
    GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(labels, label_for(insides->pdata[i], everywhere));
    return labels;
}

GPtrArray *clusters_assign(Analysis *analysis) {
    g_autoptr(GPtrArray) centres = g_ptr_array_new_with_free_func(centre_free);
    g_autoptr(GArray) newcomers = gather_centres(analysis, centres);
    /* The room grows with the catalog, so some is left for a subject that comes later. */
    guint room = MIN(MAX_CLUSTERS, SPARE_CLUSTERS + (guint)sqrt((double)analysis->count));
    guint founded = 0;
    float cosine = 0;
    for (guint i = 0; i < newcomers->len && !cancel_requested(analysis->cancel); i++) {
        Vector vector = g_array_index(newcomers, Subject, i).vector;
        Centre *centre = nearest(centres, vector, &cosine);
        if (!centre || (cosine < JOIN_COSINE && centres->len < room))
            g_ptr_array_add(centres, centre = centre_new(NEW_CLUSTER + founded++, vector.width));
        centre_add(centre, vector);
    }
    /* The first to come chose among few centres. */
    for (guint i = 0; i < newcomers->len && !cancel_requested(analysis->cancel); i++) {
        const Subject *subject = &g_array_index(newcomers, Subject, i);
        subject->member->similarity.cluster = nearest(centres, subject->vector, &cosine)->id;
    }
    return label_new_clusters(analysis, founded);
}

static void find_strays(AnalysedTool *members, size_t count) {
    size_t width = vector_of(members).width;
    g_autofree float *mean = mean_of(members, count);
    float usual = 0; /* a tool's product with the mean, on average */
    for (size_t j = 0; j < width; j++)
        usual += mean[j] * mean[j];
    float own = 1 / (float)count; /* each tool's share of that with itself */
    for (size_t i = 0; i < count; i++) {
        if (!members[i].outlier)
            continue;
        Vector vector = vector_of(&members[i]);
        float product = 0;
        for (size_t j = 0; j < width; j++)
            product += (float)vector.values[j] * vector.step * mean[j];
        if (width && product - own < STRAY_SHARE * (usual - own))
            finding_add(members[i].remarks, "off_topic",
                        "its subject is far from that of its server's other tools");
        else
            finding_add(members[i].remarks, "outlier",
                        "it shares hardly a word with its server's other tools");
    }
}

void clusters_find_strays(Analysis *analysis) {
    for (size_t first = 0; first < analysis->count;) {
        size_t count = analysis->members[first].server->listing->count;
        find_strays(&analysis->members[first], count);
        first += count;
    }
}
