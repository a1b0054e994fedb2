/* sparse.h: which of a listing's tools use which terms, and where.
 *
 * A term counts once however often a tool repeats it, so repetition wins nothing.
 *
 * Ownership: a Sparse belongs to its Index.
 * Threads:   immutable once sealed. */
#pragma once
#include "catalog/views.h"
#include "catalog/words.h"

/* In falling order of weight. A term is filed under the first that has it. */
typedef enum {
    FIELD_NAME,
    FIELD_SERVICE,
    FIELD_OPERATIONS,
    FIELD_DESCRIPTION,
    FIELD_PARAMETERS,
    FIELD_DETAILS,
    FIELD_JOINED, /* two words as one, or a whole name: no word of the tool, so no part of its length */
    FIELD_COUNT
} Field;

typedef struct {
    Term term;
    guint32 tool;
    float weight; /* BM25's share for the field and the tool's length; the term's rarity is the caller's */
    Field field;
} Posting;

typedef struct {
    const Posting *items; /* in the tools' order */
    size_t count;
} Postings;

typedef struct Sparse Sparse;

Sparse *sparse_new(void);
/* `name` is as the tool spells it. Returns the number of terms in its view of the name. */
size_t sparse_add(Sparse *self, guint32 tool, const char *name, const Views *views);
void sparse_seal(Sparse *self);
void sparse_free(Sparse *self);

Postings sparse_all(const Sparse *self);
Postings sparse_find(const Sparse *self, Term term);
/* NULL if the tool does not use the term. */
const Posting *postings_of_tool(Postings postings, guint32 tool);
