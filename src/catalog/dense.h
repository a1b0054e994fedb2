/* dense.h: vectors as 8-bit integers, and their products with the processor's vector instructions.
 *
 * Threads: any. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { DENSE_BLOCK = 32 }; /* rows are padded with zeros to a multiple of this */

/* A unit vector from dense_quantize(). */
typedef struct {
    const int8_t *values;
    size_t width; /* padded */
    float step;
} Vector;

size_t dense_padded(size_t width);

/* Scales `vector` to unit length and writes dense_padded(width) values. Returns the size of one step. */
float dense_quantize(const float *vector, size_t width, int8_t *out);

/* The product of `vector` with each of `count` rows that lie end to end. `width` is a padded one. */
void dense_products(const int8_t *vector, const int8_t *rows, size_t count, size_t width, int32_t *out);
