/* Compares tools by TF-IDF. Two that are nearly alike share their rarest terms, so each is compared only with
 * a bounded number of earlier tools that have those. */
#include "catalog/views.h"
#include "catalog/words.h"
#include "review/analysis.h"
#include "review/checks.h"

#include <math.h>
#include <stdlib.h>

#define DUPLICATE_COSINE 0.9F
#define TWIN_COSINE 0.7F   /* for tools that also have the same name */
#define OUTLIER_SHARE 0.1F /* of its siblings' mean likeness to their server */
enum { RAREST_TERMS = 4, MAX_POSTINGS = 16, MAX_TERMS = 96, MIN_SIBLINGS = 6 };

typedef struct {
    Term term;
    float weight;
} Weighted;

typedef struct {
    Weighted *terms; /* by term; a unit vector */
    size_t count;
    guint name; /* the same for names of the same terms; 0 for a bare verb, whose object is its service */
} Bag;

static int by_term(const void *a, const void *b) {
    Term x = ((const Weighted *)a)->term;
    Term y = ((const Weighted *)b)->term;
    return (x > y) - (x < y);
}

static int by_weight(const void *a, const void *b) {
    float x = ((const Weighted *)a)->weight;
    float y = ((const Weighted *)b)->weight;
    return x == y ? by_term(a, b) : (x < y) - (x > y);
}

static guint count_of(GHashTable *counts, Term term) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, GUINT_TO_POINTER(term)));
}

/* The server's own name is left out, since it is what two servers' copies of a tool differ in. */
static Bag bag_of(const AnalysedTool *member, GHashTable *counts) {
    g_auto(Views) views = views_of(member->server->listing->server_id, member->tool);
    g_autofree char *text =
        g_strjoin(" ", views.service, views.name, views.description, views.parameters, NULL);
    g_autoptr(GArray) service = terms_of(views.service);
    g_autoptr(GArray) name = terms_of(views.name);
    g_autoptr(GArray) all = terms_of(text);
    Bag bag = {.count = MIN(all->len - service->len, MAX_TERMS)};
    bag.terms = g_new(Weighted, bag.count + 1);
    for (guint i = 0; name->len > 1 && i < name->len; i++)
        bag.name = bag.name * 31 + g_array_index(name, Term, i);
    for (size_t i = 0; i < bag.count; i++) {
        Term term = g_array_index(all, Term, service->len + i);
        bag.terms[i] = (Weighted){term, i < name->len ? 2 : 1};
        g_hash_table_insert(counts, GUINT_TO_POINTER(term), GUINT_TO_POINTER(count_of(counts, term) + 1));
    }
    return bag;
}

static void bag_weigh(Bag *bag, GHashTable *counts, size_t tools) {
    float squares = 0;
    for (Weighted *it = bag->terms; it < bag->terms + bag->count; it++) {
        it->weight *= logf(1 + (float)tools / (float)count_of(counts, it->term));
        squares += it->weight * it->weight;
    }
    for (size_t i = 0; i < bag->count; i++)
        bag->terms[i].weight /= sqrtf(squares);
    qsort(bag->terms, bag->count, sizeof *bag->terms, by_term);
}

static float bag_cosine(const Bag *a, const Bag *b) {
    float sum = 0;
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        int order = by_term(&a->terms[i], &b->terms[j]);
        if (order == 0)
            sum += a->terms[i].weight * b->terms[j].weight;
        i += order <= 0;
        j += order >= 0;
    }
    return sum;
}

/* The judge offers one twin in place of another, so a description that was merely copied is not enough. */
static bool may_be_twins(const AnalysedTool *a, const AnalysedTool *b) {
    return a->server != b->server && a->tool->looks_read_only == b->tool->looks_read_only &&
           a->tool->traits.destructive == b->tool->traits.destructive;
}

/* A user's own listing of a server repeats everyone's, and other users' servers never meet theirs. */
static bool are_seen_together(const Server *a, const Server *b) {
    bool rivals = a->spec->tier == TIER_USER && b->spec->tier == TIER_USER &&
                  g_strcmp0(a->spec->owner, b->spec->owner) != 0;
    return a == b || (!rivals && !g_str_equal(a->spec->id, b->spec->id));
}

/* "Reply to a thread" and "get a thread's replies" have the same terms. */
static bool read_alike(const Tool *a, const Tool *b) {
    return a->looks_read_only == b->looks_read_only || g_str_equal(a->description, b->description);
}

typedef struct {
    Analysis *analysis;
    Bag *bags;
    GHashTable *postings; /* a term or a name to the first few members filed under it */
    AnalysedTool *duplicate, *twin;
} Comparison;

static void compare_and_file(Comparison *self, size_t place, Term key) {
    GArray *earlier = g_hash_table_lookup(self->postings, GUINT_TO_POINTER(key));
    if (!earlier) {
        earlier = g_array_new(FALSE, FALSE, sizeof(size_t));
        g_hash_table_insert(self->postings, GUINT_TO_POINTER(key), earlier);
    }
    const AnalysedTool *member = &self->analysis->members[place];
    for (guint i = 0; i < earlier->len && !(self->twin && self->duplicate); i++) {
        size_t other_place = g_array_index(earlier, size_t, i);
        AnalysedTool *other = &self->analysis->members[other_place];
        float cosine = other == member ? 0 : bag_cosine(&self->bags[place], &self->bags[other_place]);
        if (!self->duplicate && cosine >= DUPLICATE_COSINE &&
            are_seen_together(member->server, other->server) && read_alike(member->tool, other->tool))
            self->duplicate = other;
        if (!self->twin && cosine >= TWIN_COSINE && self->bags[place].name &&
            self->bags[place].name == self->bags[other_place].name && may_be_twins(member, other))
            self->twin = other;
    }
    if (earlier->len < MAX_POSTINGS)
        g_array_append_val(earlier, place);
}

static void find_kin(Comparison *self, size_t place) {
    const Bag *bag = &self->bags[place];
    g_autofree Weighted *rarest = g_memdup2(bag->terms, (bag->count + 1) * sizeof *rarest);
    qsort(rarest, bag->count, sizeof *rarest, by_weight);
    self->duplicate = self->twin = NULL;
    compare_and_file(self, place, ~bag->name);
    for (size_t i = 0; i < MIN(bag->count, RAREST_TERMS); i++)
        compare_and_file(self, place, rarest[i].term);

    AnalysedTool *member = &self->analysis->members[place];
    /* Numbered by content, so that a change elsewhere in the catalog rewrites nothing here. */
    if (self->twin && !self->twin->similarity.twins)
        self->twin->similarity.twins =
            (g_str_hash(self->twin->tool->hash) ^ g_str_hash(self->twin->tool->id)) | 1;
    member->similarity.twins = self->twin ? self->twin->similarity.twins : 0;
    if (self->duplicate) {
        g_autofree char *message =
            g_strconcat("its text is nearly the same as that of ", self->duplicate->tool->id, NULL);
        finding_add(member->remarks, "duplicate", message);
    }
}

/* Each tool's mean cosine with its siblings, from their sum. */
static void find_outliers(AnalysedTool *members, const Bag *bags, size_t count) {
    g_autoptr(GHashTable) sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < count; i++)
        for (const Weighted *it = bags[i].terms; it < bags[i].terms + bags[i].count; it++) {
            float *sum = g_hash_table_lookup(sums, GUINT_TO_POINTER(it->term));
            if (!sum)
                g_hash_table_insert(sums, GUINT_TO_POINTER(it->term), sum = g_new0(float, 1));
            *sum += it->weight;
        }
    g_autofree float *likeness = g_new0(float, count);
    float total = 0;
    for (size_t i = 0; i < count; i++) {
        for (const Weighted *it = bags[i].terms; it < bags[i].terms + bags[i].count; it++)
            likeness[i] +=
                it->weight * (*(float *)g_hash_table_lookup(sums, GUINT_TO_POINTER(it->term)) - it->weight);
        total += likeness[i];
    }
    /* A server of unrelated tools has no vocabulary to stray from. */
    bool coherent = total > 0.08F * (float)count * (float)(count - 1);
    for (size_t i = 0; coherent && i < count; i++)
        members[i].outlier = likeness[i] < OUTLIER_SHARE * total / (float)count;
}

void similarity_compare(Analysis *analysis) {
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) postings = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autofree Bag *bags = g_new(Bag, analysis->count + 1);
    size_t count = 0;
    for (; count < analysis->count && !cancel_requested(analysis->cancel); count++)
        bags[count] = bag_of(&analysis->members[count], counts);
    for (size_t i = 0; i < count; i++)
        bag_weigh(&bags[i], counts, count);
    Comparison comparison = {analysis, bags, .postings = postings};
    for (size_t i = 0; i < count && !cancel_requested(analysis->cancel); i++) {
        find_kin(&comparison, i);
        const Listing *listing = analysis->members[i].server->listing;
        if (listing->count >= MIN_SIBLINGS &&
            analysis->members[i].tool == &listing->tools[listing->count - 1])
            find_outliers(&analysis->members[i + 1 - listing->count], &bags[i + 1 - listing->count],
                          listing->count);
    }
    for (size_t i = 0; i < count; i++)
        g_free(bags[i].terms);
}
