#include "catalog/sparse.h"

#include <stdlib.h>

/* BM25's constants. The usual length is fixed, so that a tool's weights do not depend on its neighbours. */
#define SATURATION 1.2F
#define LENGTH_SHARE 0.5F
#define USUAL_TERMS 20.0F

struct Sparse {
    GArray *postings; /* by term, then by tool */
};

Sparse *sparse_new(void) {
    Sparse *self = g_new(Sparse, 1);
    self->postings = g_array_new(FALSE, FALSE, sizeof(Posting));
    return self;
}

void sparse_free(Sparse *self) {
    g_array_unref(self->postings);
    g_free(self);
}

static GArray *joined_terms(const char *name, const Views *views) {
    GArray *terms = g_array_new(FALSE, FALSE, sizeof(Term));
    terms_add_joined(terms, name, false);
    terms_add_joined(terms, views->name, false);
    terms_add_joined(terms, views->service, false);
    terms_add_joined(terms, views->description, true);
    Term spellings[] = {term_of_spelling(name), term_of_spelling(views->name)};
    return g_array_append_vals(terms, spellings, G_N_ELEMENTS(spellings));
}

size_t sparse_add(Sparse *self, guint32 tool, const char *name, const Views *views) {
    static const float frequency[FIELD_COUNT] = {2.5F, 1.5F, 1.5F, 1.0F, 0.7F, 0.4F, 1.0F};
    const char *texts[FIELD_JOINED] = {views->name,        views->service,    views->operation_names,
                                       views->description, views->parameters, views->details};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    guint first = self->postings->len;
    size_t name_terms = 0;
    float length = 0;
    for (Field field = 0; field < FIELD_COUNT; field++) {
        g_autoptr(GArray) terms = field == FIELD_JOINED ? joined_terms(name, views) : terms_of(texts[field]);
        for (guint i = 0; i < terms->len; i++) {
            Posting posting = {g_array_index(terms, Term, i), tool, frequency[field], field};
            if (!g_hash_table_add(seen, GUINT_TO_POINTER(posting.term)))
                continue;
            g_array_append_val(self->postings, posting);
            name_terms += field == FIELD_NAME;
            length += field == FIELD_JOINED ? 0 : MIN(posting.weight, 1);
        }
    }
    float damping = SATURATION * (1 - LENGTH_SHARE + LENGTH_SHARE * length / USUAL_TERMS);
    for (guint i = first; i < self->postings->len; i++) {
        Posting *posting = &g_array_index(self->postings, Posting, i);
        posting->weight *= (SATURATION + 1) / (posting->weight + damping);
    }
    return name_terms;
}

static int by_term(const void *a, const void *b) {
    Term first = ((const Posting *)a)->term;
    Term second = ((const Posting *)b)->term;
    return (first > second) - (first < second);
}

void sparse_seal(Sparse *self) {
    g_array_sort(self->postings, by_term); /* stable */
}

/* The first posting whose term is not below `term`. */
static size_t lower_bound(const Posting *postings, size_t count, Term term) {
    size_t low = 0;
    size_t high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (postings[middle].term < term)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Postings sparse_all(const Sparse *self) {
    return (Postings){(const Posting *)(const void *)self->postings->data, self->postings->len};
}

Postings sparse_find(const Sparse *self, Term term) {
    const Posting *postings = sparse_all(self).items;
    size_t first = lower_bound(postings, self->postings->len, term);
    size_t end = first;
    while (end < self->postings->len && postings[end].term == term)
        end++;
    return (Postings){end > first ? postings + first : NULL, end - first};
}

static int by_tool(const void *tool, const void *posting) {
    guint32 wanted = *(const guint32 *)tool;
    guint32 found = ((const Posting *)posting)->tool;
    return (wanted > found) - (wanted < found);
}

const Posting *postings_of_tool(Postings postings, guint32 tool) {
    return postings.count ? bsearch(&tool, postings.items, postings.count, sizeof(Posting), by_tool) : NULL;
}
