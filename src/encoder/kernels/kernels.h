/* kernels.h: the float arithmetic of a forward pass, compiled once for each instruction set.
 *
 * Every width is a multiple of KERNEL_BLOCK. Pointers need no alignment.
 * Threads: pure functions. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { KERNEL_BLOCK = 32 };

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

typedef struct {
    const char *name;
    /* Multiplies a row by `factors`, and spreads it over 0 to 255. */
    Range (*quantize)(const float *in, const float *factors, size_t width, uint8_t *out);
    /* The same, over -limit to limit. Returns the scale, and the sum of `out` in `sum`. */
    float (*quantize_weights)(const float *in, const float *factors, size_t width, int limit, int8_t *out,
                              float *sum);
    void (*dequantize)(const int32_t *in, size_t width, Range range, const Channels *channels, bool gelu,
                       float *out);
    /* row = LayerNorm(row + addend) */
    void (*add_norm)(float *row, const float *addend, size_t width, const Norm *norm);
    /* row = softmax(scale * row), over `length` values. Overwrites the rest of the last block. */
    void (*softmax)(float *row, size_t length, float scale);
    /* c[m, n] = a[m, k] · b[k, n], added to `c` if `accumulate`. Only n is a width. */
    void (*product)(Rows a, Rows b, Rows c, size_t m, size_t k, size_t n, bool accumulate);
    /* out[columns, rows] = inᵀ, with zeros up to the end of each row's last block. */
    void (*transpose)(Rows in, size_t rows, size_t columns, Rows out);
} Kernels;

/* The best set that oneDNN would use here, so that ONEDNN_MAX_CPU_ISA limits both. */
const Kernels *kernels_select(void);

/* The largest weight whose products cannot saturate on this processor: 127 or 64. */
int kernels_weight_limit(void);

extern const Kernels kernels_portable; /* SSE2 or NEON */
#ifdef __x86_64__
extern const Kernels kernels_avx2, kernels_avx512;
#endif
