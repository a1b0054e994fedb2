/* example_vectors.h: the vectors of a tenant's examples, and how much a text resembles each.
 *
 * Cosines are taken about the examples' mean, since what all of a tenant's requests share says nothing of
 * which tool one needs. The mean never exists as a vector: its products follow from those between examples.
 *
 * Threads: any number may read it while none changes it. */
#pragma once
#include "catalog/index.h"

typedef struct {
    size_t width;
    GByteArray *values; /* [count, width] */
    GArray *steps;      /* of float */
    GArray *sums;       /* of float: each one's cosines with all of them, added up */
    float total;        /* of `sums` */
} ExampleVectors;

ExampleVectors example_vectors_new(void);
ExampleVectors example_vectors_copy(const ExampleVectors *self);
void example_vectors_clear(ExampleVectors *self);

/* Whether `vector` may be added or measured: it is as wide as those held. */
bool example_vectors_accepts(const ExampleVectors *self, Vector vector);
void example_vectors_add(ExampleVectors *self, Vector vector);
Vector example_vectors_vector(const ExampleVectors *self, size_t index);
/* A value from 0 to 1 for each vector held. The caller frees them. */
float *example_vectors_measure(const ExampleVectors *self, Vector vector);
