#include "catalog/index.h"

#include "base/text.h"
#include "catalog/aliases.h"

#include <math.h>
#include <string.h>

enum {
    TOOLS_A_BATCH = 12, /* bounds the token states held at once: about 2 MB, more with operations */
    ABOUT_CHARS = 400,  /* instructions begin with what the server is, and go on to other things */
};

struct Index {
    IndexEntry *entries;
    Sparse *sparse;
    GArray *about; /* of Term: what the server says of itself */
    Scan scan;
    int8_t *centre;
    float centre_step;
};

static void hash_views(const Views *views, char key[HASH_SIZE]) {
    g_autofree char *operations = g_strjoinv("\n", views->operations);
    g_autofree char *all =
        g_strjoin("\n", EMBEDDING_FORM, views->service, views->name, views->description, operations, NULL);
    hash_text(all, key);
}

GPtrArray *index_embed(const ModelSet *models, const Listing *listing, const Tool *const *tools, size_t count,
                       GError **error) {
    g_autofree char *service = aliases_service(listing);
    g_autoptr(GPtrArray) embeddings = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (size_t first = 0; first < count; first += TOOLS_A_BATCH) {
        Views views[TOOLS_A_BATCH];
        size_t size = MIN(count - first, TOOLS_A_BATCH);
        for (size_t i = 0; i < size; i++)
            views[i] = views_of(service, tools[first + i]);
        bool made = embeddings_make(models->tokenizer, models->retrieval, views, size, embeddings, error);
        for (size_t i = 0; i < size; i++)
            views_clear(&views[i]);
        if (!made)
            return NULL;
    }
    return g_steal_pointer(&embeddings);
}

static bool add_embedding(Index *self, size_t tool, GBytes *bytes) {
    Embedding *embedding = &self->entries[tool].embedding;
    if (!embedding_read(bytes, embedding) ||
        (self->scan.width && embedding->passages->vector.width != self->scan.width))
        return false;
    self->scan.width = embedding->passages->vector.width;
    self->scan.rows += 1 + embedding->count - VIEW_COUNT;
    return true;
}

static void gather_rows(Index *self) {
    self->scan.vectors = g_malloc_n(self->scan.rows, self->scan.width);
    self->scan.steps = g_new(float, self->scan.rows);
    self->scan.owners = g_new(guint32, self->scan.rows);
    size_t row = 0;
    for (size_t tool = 0; tool < self->scan.tools; tool++) {
        const Embedding *embedding = &self->entries[tool].embedding;
        for (size_t i = 0; i < embedding->count; i++) {
            if (i != VIEW_DESCRIPTION && i < VIEW_COUNT)
                continue;
            memcpy(self->scan.vectors + row * self->scan.width, embedding->passages[i].vector.values,
                   self->scan.width);
            self->scan.steps[row] = embedding->passages[i].vector.step;
            self->scan.owners[row++] = tool;
        }
    }
    g_assert(row == self->scan.rows);
}

static GArray *terms_about(const Listing *listing) {
    g_autofree char *instructions = text_flatten(listing->instructions, ABOUT_CHARS);
    g_autofree char *description = text_flatten(listing->product.description, ABOUT_CHARS);
    g_autofree char *both = g_strjoin(". ", instructions, description, NULL);
    GArray *terms = terms_of(both);
    terms_add_joined(terms, both, true);
    return terms;
}

static void find_centre(Index *self) {
    g_autofree float *sum = g_new0(float, self->scan.width);
    for (size_t tool = 0; tool < self->scan.tools; tool++) {
        Vector vector = index_vector(self, tool, VIEW_DESCRIPTION);
        for (size_t i = 0; i < self->scan.width; i++)
            sum[i] += (float)vector.values[i] * vector.step;
    }
    self->centre = g_malloc(self->scan.width);
    self->centre_step = dense_quantize(sum, self->scan.width, self->centre);
}

Index *index_new(const Listing *listing) {
    g_autofree char *service = aliases_service(listing);
    Index *self = g_new(Index, 1);
    *self = (Index){.scan = {.tools = listing->count},
                    .entries = g_new0(IndexEntry, listing->count),
                    .sparse = sparse_new(),
                    .about = terms_about(listing)};
    for (size_t i = 0; i < listing->count; i++) {
        const Tool *tool = &listing->tools[i];
        g_auto(Views) views = views_of(service, tool);
        self->entries[i] = (IndexEntry){.name_terms = sparse_add(self->sparse, i, tool->name, &views),
                                        .verbs = views.verbs,
                                        .deprecated = tool_is_deprecated(tool)};
        hash_views(&views, self->entries[i].embedding_key);
    }
    sparse_seal(self->sparse);
    return self;
}

static void drop_embeddings(Index *self) {
    for (size_t i = 0; i < self->scan.tools; i++)
        g_clear_pointer(&self->entries[i].embedding.passages, g_free);
    self->scan.width = self->scan.rows = 0;
}

bool index_add_vectors(Index *self, GBytes *const *embeddings, GError **error) {
    for (size_t i = 0; i < self->scan.tools; i++) {
        if (!add_embedding(self, i, embeddings[i])) {
            drop_embeddings(self);
            return fail(error, SB_ERROR_INVALID, "the embedding of its tool number %zu is malformed", i + 1);
        }
    }
    if (self->scan.width) {
        gather_rows(self);
        find_centre(self);
    }
    return true;
}

void index_free(Index *self) {
    drop_embeddings(self);
    sparse_free(self->sparse);
    g_array_unref(self->about);
    g_free(self->scan.vectors);
    g_free(self->scan.steps);
    g_free(self->scan.owners);
    g_free(self->centre);
    g_free(self->entries);
    g_free(self);
}

bool index_has_vectors(const Index *self) {
    return self->scan.width || !self->scan.tools;
}

const IndexEntry *index_entry(const Index *self, size_t tool) {
    return &self->entries[tool];
}

Postings index_postings(const Index *self, Term term) {
    return sparse_find(self->sparse, term);
}

Postings index_all_postings(const Index *self) {
    return sparse_all(self->sparse);
}

bool index_mentions(const Index *self, Term term) {
    for (guint i = 0; i < self->about->len; i++)
        if (g_array_index(self->about, Term, i) == term)
            return true;
    return sparse_find(self->sparse, term).count > 0;
}

bool scan_compares(const Scan *self, Vector vector) {
    return self->width && self->width == vector.width;
}

bool index_compares(const Index *self, Vector vector) {
    return scan_compares(&self->scan, vector);
}

Vector index_vector(const Index *self, size_t tool, View view) {
    return self->entries[tool].embedding.passages[view].vector;
}

Vector index_centre(const Index *self) {
    return (Vector){self->centre, self->scan.width, self->centre_step};
}

float vector_cosine(Vector a, Vector b) {
    int32_t product = 0;
    dense_products(a.values, b.values, 1, a.width, &product);
    return (float)product * a.step * b.step;
}

Scan index_scan(const Index *self) {
    return self->scan;
}

void scan_cosines(const Scan *self, Vector vector, float *cosines) {
    enum { ROWS = 256 };
    int32_t products[ROWS];
    for (size_t tool = 0; tool < self->tools; tool++)
        cosines[tool] = -1;
    for (size_t first = 0; first < self->rows; first += ROWS) {
        size_t rows = MIN(self->rows - first, ROWS);
        dense_products(vector.values, self->vectors + first * self->width, rows, self->width, products);
        for (size_t i = 0; i < rows; i++) {
            float *best = &cosines[self->owners[first + i]];
            *best = MAX(*best, (float)products[i] * vector.step * self->steps[first + i]);
        }
    }
}
