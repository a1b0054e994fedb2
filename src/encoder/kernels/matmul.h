/* matmul.h: u8 × s8 matrix products on oneDNN 2 or 3, or on arm64 with NEON, with weights packed once.
 *
 * oneDNN's fastest kernels are generated for one exact shape, so rows come in tiles of a few
 * sizes, and a Matmul keeps the kernel for each shape that it has met.
 * Threads: one at a time for a Matmul. Packed weights are plain bytes that any Matmul can read. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __aarch64__
#define MATMUL_NEON
#endif

enum { MATMUL_MAX_ROWS = 64 };

typedef struct Matmul Matmul;

Matmul *matmul_new(void);
void matmul_free(Matmul *self);

/* Lays out weights[outputs, inputs] as this processor reads them best. For g_aligned_free(). */
void *matmul_pack(Matmul *self, const int8_t *weights, size_t inputs, size_t outputs, GError **error);

/* out[rows, outputs] = in[rows, inputs] · weightsᵀ. Both buffers must have room for
 * MATMUL_MAX_ROWS rows, since a few rows past `rows` may be computed too. */
bool matmul_run(Matmul *self, const void *packed, size_t inputs, size_t outputs, const uint8_t *in,
                size_t rows, int32_t *out, GError **error);
