/* kernels.h: the arithmetic of a forward pass, compiled once for each instruction set.
 *
 * Every width is a multiple of KERNEL_BLOCK. Pointers need no alignment.
 * Threads: pure functions. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { KERNEL_BLOCK = 32, NARROW_RUN = 16, MAX_NARROW_WEIGHT = INT16_MAX / UINT8_MAX };

/* A quantised row stands for `low + step * value`. */
typedef struct {
    float low, step;
} Range;

/* What turns a row of integer products back into floats: one value for each output. */
typedef struct {
    float *scale; /* of the weights */
    float *sum;   /* of the quantised weights times `scale`, which Range.low multiplies */
    float *bias;
} Channels;

typedef struct {
    float *weight, *bias;
    float epsilon;
} Norm;

/* A matrix inside a larger one: its rows are `stride` floats apart. */
typedef struct {
    float *values;
    size_t stride;
} Rows;

/* out[rows, outputs] = in[rows, inputs] · weightsᵀ, in floats, and then GELU if asked. */
typedef struct {
    const uint8_t *in;
    const Range *ranges;   /* of each row */
    const int8_t *weights; /* each at its packed_place() */
    Channels channels;
    size_t rows, inputs, outputs;
    bool gelu;
    float *out;
} Product;

/* Weights lie in panels of KERNEL_BLOCK outputs, and in a panel four inputs of each output lie together. */
static inline size_t packed_place(size_t output, size_t input, size_t inputs) {
    return (output / KERNEL_BLOCK * inputs + input / 4 * 4) * KERNEL_BLOCK + output % KERNEL_BLOCK * 4 +
           input % 4;
}

/* The most that the weights of one sign add up to in any 16-bit sum of an output. */
int narrow_weight(const int8_t *weights, size_t inputs);

typedef struct {
    const char *name;
    /* Without VNNI, it is much faster to sum each run of NARROW_RUN inputs in two 16-bit halves. The weights
     * must then be small enough for that whatever the inputs are: see narrow_weight(). */
    bool narrow_sums;
    void (*multiply)(const Product *product);
    /* Multiplies a row by `factors`, and spreads it over a byte's 256 values. */
    Range (*quantize)(const float *in, const float *factors, size_t width, uint8_t *out);
    /* The same, over -limit to limit. Returns the scale, and the sum of `out` in `sum`. */
    float (*quantize_weights)(const float *in, const float *factors, size_t width, int limit, int8_t *out,
                              float *sum);
    /* row = LayerNorm(row + addend) */
    void (*add_norm)(float *row, const float *addend, size_t width, const Norm *norm);
    /* row = softmax(scale * row), over `length` values. Overwrites the rest of the last block. */
    void (*softmax)(float *row, size_t length, float scale);
    /* c[m, n] = a[m, k] · b[k, n], added to `c` if `accumulate`. Only n need be a width, and if it is not,
     * the rest of its last block may be read and written. */
    void (*product)(Rows a, Rows b, Rows c, size_t m, size_t k, size_t n, bool accumulate);
    /* out[columns, rows] = inᵀ, with zeros up to the end of each row's last block. */
    void (*transpose)(Rows in, size_t rows, size_t columns, Rows out);
} Kernels;

/* The best set that this processor has, up to the one that ONEDNN_MAX_CPU_ISA names. */
const Kernels *kernels_select(void);

extern const Kernels kernels_portable; /* SSE2 or NEON */
#ifdef __x86_64__
extern const Kernels kernels_avx2, kernels_avx2_vnni, kernels_avx512, kernels_avx512_vnni;
#endif
