#include "catalog/index.h"

#include "catalog/dense.h"
#include "catalog/embedding.h"

#include <math.h>
#include <string.h>

enum { TOOLS_A_BATCH = 12 }; /* bounds the token states held at once to about 2 MB */

struct Index {
    size_t count;
    IndexEntry *entries;
    Sparse *sparse;
    size_t width;                /* 0 without vectors */
    int8_t *vectors[VIEW_COUNT]; /* [count, width]: a view's lie together, for the scan */
    float *steps[VIEW_COUNT];
    int8_t *centre;
    float centre_step;
};

void index_embedding_key(const Listing *listing, const Tool *tool, char key[HASH_SIZE]) {
    g_auto(Views) views = views_of(listing->server_id, tool);
    g_autofree char *all =
        g_strjoin("\n", EMBEDDING_FORM, views.service, views.name, views.description, views.parameters, NULL);
    hash_text(all, key);
}

GPtrArray *index_embed(const ModelSet *models, const Listing *listing, const Tool *const *tools, size_t count,
                       GError **error) {
    g_autoptr(GPtrArray) embeddings = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (size_t first = 0; first < count; first += TOOLS_A_BATCH) {
        Views views[TOOLS_A_BATCH];
        size_t size = MIN(count - first, TOOLS_A_BATCH);
        for (size_t i = 0; i < size; i++)
            views[i] = views_of(listing->server_id, tools[first + i]);
        bool made = embeddings_make(models->tokenizer, models->retrieval, views, size, embeddings, error);
        for (size_t i = 0; i < size; i++)
            views_clear(&views[i]);
        if (!made)
            return NULL;
    }
    return g_steal_pointer(&embeddings);
}

static bool add_embedding(Index *self, size_t tool, GBytes *embedding) {
    Preamble preamble;
    const int8_t *body = embedding_open(embedding, &preamble);
    if (!body || (self->width && preamble.width != self->width))
        return false;
    for (View view = 0; view < VIEW_COUNT; view++) {
        if (!self->width) {
            self->vectors[view] = g_malloc_n(self->count, preamble.width);
            self->steps[view] = g_new(float, self->count);
        }
        memcpy(self->vectors[view] + tool * preamble.width, body + view * preamble.width, preamble.width);
        self->steps[view][tool] = preamble.steps[view];
    }
    self->width = preamble.width;
    self->entries[tool].branded = preamble.branded;
    self->entries[tool].codes = embedding_codes(&preamble, body);
    return true;
}

static void find_centre(Index *self) {
    g_autofree float *sum = g_new0(float, self->width);
    for (size_t tool = 0; tool < self->count; tool++) {
        Vector vector = index_vector(self, tool, VIEW_DESCRIPTION);
        for (size_t i = 0; i < self->width; i++)
            sum[i] += (float)vector.values[i] * vector.step;
    }
    self->centre = g_malloc(self->width);
    self->centre_step = dense_quantize(sum, self->width, self->centre);
}

Index *index_new(const Listing *listing, GBytes *const *embeddings, GError **error) {
    Index *self = g_new(Index, 1);
    *self = (Index){
        .count = listing->count, .entries = g_new0(IndexEntry, listing->count), .sparse = sparse_new()};
    for (size_t i = 0; i < listing->count; i++) {
        const Tool *tool = &listing->tools[i];
        g_auto(Views) views = views_of(listing->server_id, tool);
        self->entries[i] = (IndexEntry){.name_terms = sparse_add(self->sparse, i, &views),
                                        .parameters = views.parameter_count,
                                        .deprecated = tool_is_deprecated(tool)};
        if (embeddings && !add_embedding(self, i, embeddings[i])) {
            fail(error, SB_ERROR_INVALID, "the stored embedding of %s is malformed", tool->id);
            index_free(self);
            return NULL;
        }
    }
    sparse_seal(self->sparse);
    if (self->width)
        find_centre(self);
    return self;
}

void index_free(Index *self) {
    for (size_t i = 0; i < self->count; i++)
        token_codes_clear(&self->entries[i].codes);
    for (View view = 0; view < VIEW_COUNT; view++) {
        g_free(self->vectors[view]);
        g_free(self->steps[view]);
    }
    sparse_free(self->sparse);
    g_free(self->centre);
    g_free(self->entries);
    g_free(self);
}

bool index_has_vectors(const Index *self) {
    return self->width || !self->count;
}

const IndexEntry *index_entry(const Index *self, size_t tool) {
    return &self->entries[tool];
}

Postings index_postings(const Index *self, Term term) {
    return sparse_find(self->sparse, term);
}

bool index_compares(const Index *self, Vector vector) {
    return self->width && self->width == vector.width;
}

Vector index_vector(const Index *self, size_t tool, View view) {
    return (Vector){self->vectors[view] + tool * self->width, self->width, self->steps[view][tool]};
}

Vector index_centre(const Index *self) {
    return (Vector){self->centre, self->width, self->centre_step};
}

float vector_cosine(Vector a, Vector b) {
    int32_t product = 0;
    dense_products(a.values, b.values, 1, a.width, &product);
    return (float)product * a.step * b.step;
}

void index_scan(const Index *self, Vector vector, float *cosines) {
    enum { ROWS = 256 };
    int32_t products[ROWS];
    for (size_t first = 0; first < self->count; first += ROWS) {
        size_t rows = MIN(self->count - first, ROWS);
        Vector start = index_vector(self, first, VIEW_DESCRIPTION);
        dense_products(vector.values, start.values, rows, self->width, products);
        for (size_t i = 0; i < rows; i++)
            cosines[first + i] = (float)products[i] * vector.step * self->steps[VIEW_DESCRIPTION][first + i];
    }
}
