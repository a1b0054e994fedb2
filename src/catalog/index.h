/* index.h: what search needs of one listing: its tools' words and, when a model is at hand, their vectors.
 *
 * A tool's vectors are one opaque block of bytes, its embedding, so that ingest can store and reuse them
 * without knowing their form.
 *
 * Ownership: an Index belongs to its Listing.
 * Threads:   immutable once its Listing is shared. */
#pragma once
#include "catalog/embedding.h"
#include "catalog/listing.h"
#include "catalog/sparse.h"
#include "encoder/loader.h"

/* Embeds `count` of a listing's tools at indexing priority. Gives a GBytes for each, in order. */
GPtrArray *index_embed(const ModelSet *models, const Listing *listing, const Tool *const *tools, size_t count,
                       GError **error);

/* With words alone. */
Index *index_new(const Listing *listing);
/* `embeddings` has one for each tool and is only read here. If one is malformed, none is added. */
bool index_add_vectors(Index *self, GBytes *const *embeddings, GError **error);
void index_free(Index *self);

bool index_has_vectors(const Index *self);

/* What the judge reads of one tool. */
typedef struct {
    size_t name_terms;
    unsigned verbs;
    bool deprecated;
    Embedding embedding; /* empty without vectors */
    /* A hash of all the text that its embedding depends on. With the retrieval network's fingerprint, it is
     * the key under which the embedding is stored. */
    char embedding_key[HASH_SIZE];
} IndexEntry;

const IndexEntry *index_entry(const Index *self, size_t tool);
Postings index_postings(const Index *self, Term term);
Postings index_all_postings(const Index *self); /* by term, then by tool */
/* Whether any tool uses the term, or what the server says of itself does. */
bool index_mentions(const Index *self, Term term);

/* Whether it has vectors that `vector` can be compared with. The calls below need that. */
bool index_compares(const Index *self, Vector vector);
Vector index_vector(const Index *self, size_t tool, View view);
/* The mean of its tools: what the server is about. */
Vector index_centre(const Index *self);
float vector_cosine(Vector a, Vector b);

/* What the first stage scans: a row for each tool's description view, and one for each of its operations. */
typedef struct {
    size_t tools, rows;
    size_t width;    /* 0 without vectors */
    int8_t *vectors; /* [rows, width] */
    float *steps;
    guint32 *owners; /* each row's tool, in rising order */
} Scan;

Scan index_scan(const Index *self); /* borrowed */
bool scan_compares(const Scan *self, Vector vector);
/* Writes the cosine of `vector` with each tool's nearest row. */
void scan_cosines(const Scan *self, Vector vector, float *cosines);
