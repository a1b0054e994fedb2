/* body.h: the kernels, written once over a vector of LANES floats.
 *
 * Each instruction set's file defines LANES, TARGET, FMA, LARGER, SMALLER and LOW_BYTES, then includes this.
 * The `target_clones` attribute would need no such files, but it cannot vary the vector's width
 * and relies on ifuncs, which macOS lacks and sanitizers break. */
#pragma once
#include "encoder/kernels/kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Kernels touch only a workspace that their thread holds and weights that never change, and
 * ThreadSanitizer would slow them some fifty times. */
#define KERNEL TARGET __attribute__((no_sanitize("thread"))) static
#define INLINE KERNEL inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

typedef float Vector __attribute__((vector_size(LANES * 4)));
typedef int32_t Words __attribute__((vector_size(LANES * 4)));
typedef float LooseVector __attribute__((vector_size(LANES * 4), aligned(4), may_alias));
typedef int32_t LooseWords __attribute__((vector_size(LANES * 4), aligned(4), may_alias));

#ifndef LEAST_INPUT
#define LEAST_INPUT 0 /* -128 where only signed bytes can be multiplied */
#endif

/* Adding this to a small float leaves it, rounded, in the low bits of the sum. */
#define ROUNDER 0x1.8p23F

INLINE Vector splat(float x) {
    return x - (Vector){0};
}

INLINE Vector load(const float *from) {
    return *(const LooseVector *)from;
}

INLINE void store(float *to, Vector v) {
    *(LooseVector *)to = v;
}

INLINE void store_low_bytes(void *to, Vector rounded) {
    __typeof__(LOW_BYTES((Words)rounded)) bytes = LOW_BYTES((Words)rounded);
    memcpy(to, &bytes, LANES);
}

/* Swaps each lane with the one `distance` away, for reducing a vector in log2(LANES) steps. */
#if LANES == 16
#define LANE_ORDER(d) FOUR(0, d), FOUR(4, d), FOUR(8, d), FOUR(12, d)
#elif LANES == 8
#define LANE_ORDER(d) FOUR(0, d), FOUR(4, d)
#else
#define LANE_ORDER(d) FOUR(0, d)
#endif
#define FOUR(i, d) (i) ^ (d), ((i) + 1) ^ (d), ((i) + 2) ^ (d), ((i) + 3) ^ (d)
#define SWAP(v, distance) __builtin_shufflevector(v, v, LANE_ORDER((distance) % LANES))

INLINE float lane_sum(Vector v) {
    if (LANES > 8)
        v += SWAP(v, 8);
    if (LANES > 4)
        v += SWAP(v, 4);
    v += SWAP(v, 2);
    return v[0] + v[1];
}

INLINE float lane_max(Vector v) {
    v = LARGER(v, SWAP(v, 8));
    v = LARGER(v, SWAP(v, 4));
    v = LARGER(v, SWAP(v, 2));
    return v[0] > v[1] ? v[0] : v[1];
}

INLINE void bounds(const float *row, const float *factors, size_t width, float *low, float *high) {
    Vector least = load(row) * load(factors), most = least;
    for (size_t i = 0; i < width; i += (size_t)2 * LANES) {
        Vector a = load(row + i) * load(factors + i), b = load(row + i + LANES) * load(factors + i + LANES);
        Vector smaller = SMALLER(a, b), larger = LARGER(a, b);
        least = SMALLER(least, smaller);
        most = LARGER(most, larger);
    }
    *low = -lane_max(-least);
    *high = lane_max(most);
}

KERNEL Range quantize(const float *in, const float *factors, size_t width, uint8_t *out) {
    float low = 0, high = 0;
    bounds(in, factors, width, &low, &high);
    float step = (high - low) / 255 + FLT_MIN;
    Vector inverse = splat(1 / step);
    for (size_t i = 0; i < width; i += LANES)
        store_low_bytes(out + i, FMA(FMA(load(in + i), load(factors + i), splat(-low)), inverse,
                                     splat(ROUNDER + LEAST_INPUT)));
    return (Range){low - LEAST_INPUT * step, step};
}

KERNEL float quantize_weights(const float *in, const float *factors, size_t width, int limit, int8_t *out,
                              float *sum) {
    float low = 0, high = 0;
    bounds(in, factors, width, &low, &high);
    float scale = (high > -low ? high : -low) / (float)limit + FLT_MIN;
    Vector inverse = splat(1 / scale), total = splat(0);
    for (size_t i = 0; i < width; i += LANES) {
        Vector rounded = FMA(load(in + i) * load(factors + i), inverse, splat(ROUNDER));
        store_low_bytes(out + i, rounded);
        total += rounded - ROUNDER;
    }
    *sum = lane_sum(total);
    return scale;
}

/* x·Φ(x), with Φ as a minimax polynomial on [-4, 4]: the result is within 2e-4 there. */
INLINE Vector gelu_of(Vector x) {
    static const float terms[] = {-1.301292977e-09F, 1.041959589e-07F, -3.657130899e-06F, 7.485502323e-05F,
                                  -1.006490260e-03F, 9.505397849e-03F, -6.588784230e-02F, 3.986733937e-01F};
    x = LARGER(x, splat(-4));
    Vector clamped = SMALLER(x, splat(4)), square = clamped * clamped, sum = splat(terms[0]);
    UNROLL
    for (size_t i = 1; i < sizeof terms / sizeof *terms; i++)
        sum = FMA(sum, square, splat(terms[i]));
    return x * FMA(sum, clamped, splat(0.5F));
}

KERNEL void apply_gelu(float *values, size_t count) {
    for (size_t i = 0; i < count; i += LANES)
        store(values + i, gelu_of(load(values + i)));
}

/* Turns one vector of a Product's sums back into floats. */
INLINE void finish(const Product *p, size_t row, size_t column, Words sums) {
    Range range = p->ranges[row];
    Vector offset = FMA(splat(range.low), load(p->channels.sum + column), load(p->channels.bias + column));
    store(p->out + row * p->outputs + column,
          FMA(__builtin_convertvector(sums, Vector), load(p->channels.scale + column) * range.step, offset));
}

KERNEL void add_norm(float *row, const float *addend, size_t width, const Norm *norm) {
    Vector total = splat(0), squares = splat(0);
    for (size_t i = 0; i < width; i += LANES) {
        Vector value = load(row + i) + load(addend + i);
        store(row + i, value);
        total += value;
    }
    float mean = lane_sum(total) / (float)width;
    for (size_t i = 0; i < width; i += LANES) {
        Vector centred = load(row + i) - mean;
        squares = FMA(centred, centred, squares);
    }
    float inverse = 1 / sqrtf(lane_sum(squares) / (float)width + norm->epsilon);
    const float *weight = norm->weight, *bias = norm->bias;
    for (size_t i = 0; i < width; i += LANES)
        store(row + i, FMA((load(row + i) - mean) * inverse, load(weight + i), load(bias + i)));
}

/* 2^x for x <= 0, to 4e-6: Taylor's series for the fraction, and the whole part as an exponent.
 * The floor keeps later products clear of subnormal numbers, which are slow. */
INLINE Vector exp2_of(Vector x) {
    static const float terms[] = {1.33335581e-3F, 9.61812911e-3F, 5.55041087e-2F,
                                  2.40226507e-1F, 6.93147181e-1F, 1};
    typedef uint32_t Bits __attribute__((vector_size(LANES * 4)));
    x = LARGER(x, splat(-60));
    Vector rounded = x + ROUNDER, fraction = x - (rounded - ROUNDER), sum = splat(terms[0]);
    UNROLL
    for (size_t i = 1; i < sizeof terms / sizeof *terms; i++)
        sum = FMA(sum, fraction, splat(terms[i]));
    return (Vector)((Bits)sum + ((Bits)rounded << 23));
}

KERNEL void softmax(float *row, size_t length, float scale) {
    static const float lane_index[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    size_t last = (length - 1) / LANES * LANES;
    /* Positive for the last vector's lanes that are in the row, and negative for the rest. */
    Vector inside = (float)(length - last) - 0.5F - load(lane_index);
    Vector most = SMALLER(load(row + last), inside * 1e30F), total = splat(0);
    store(row + last, most);
    for (size_t i = 0; i < last; i += LANES)
        most = LARGER(most, load(row + i));
    float top = lane_max(most), to_base_2 = scale * 1.44269504F;
    for (size_t i = 0; i <= last; i += LANES) {
        Vector power = exp2_of((load(row + i) - top) * to_base_2);
        store(row + i, power);
        total += power;
    }
    float inverse = 1 / lane_sum(total);
    for (size_t i = 0; i <= last; i += LANES)
        store(row + i, load(row + i) * inverse);
}

enum { TILE_ROWS = 4 }; /* by two vectors: eight sums in flight hide the latency of an FMA */

INLINE void product_tile(const float *const a[TILE_ROWS], Rows b, float *const c[TILE_ROWS], size_t column,
                         size_t k, bool accumulate) {
    Vector left[TILE_ROWS], right[TILE_ROWS];
    UNROLL
    for (size_t r = 0; r < TILE_ROWS; r++) {
        left[r] = accumulate ? load(c[r] + column) : splat(0);
        right[r] = accumulate ? load(c[r] + column + LANES) : splat(0);
    }
    for (size_t i = 0; i < k; i++) {
        const float *from = b.values + i * b.stride + column;
        Vector first = load(from), second = load(from + LANES);
        UNROLL
        for (size_t r = 0; r < TILE_ROWS; r++) {
            left[r] = FMA(splat(a[r][i]), first, left[r]);
            right[r] = FMA(splat(a[r][i]), second, right[r]);
        }
    }
    UNROLL
    for (size_t r = 0; r < TILE_ROWS; r++) {
        store(c[r] + column, left[r]);
        store(c[r] + column + LANES, right[r]);
    }
}

KERNEL void product(Rows a, Rows b, Rows c, size_t m, size_t k, size_t n, bool accumulate) {
    for (size_t top = 0; top < m; top += TILE_ROWS) {
        const float *a_rows[TILE_ROWS];
        float *c_rows[TILE_ROWS];
        UNROLL
        for (size_t r = 0; r < TILE_ROWS; r++) {
            size_t row = top + r < m ? top + r : m - 1; /* a short tile repeats its last row */
            a_rows[r] = a.values + row * a.stride;
            c_rows[r] = c.values + row * c.stride;
        }
        for (size_t column = 0; column < n; column += (size_t)2 * LANES)
            product_tile(a_rows, b, c_rows, column, k, accumulate);
    }
}

typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));

KERNEL void transpose(Rows in, size_t rows, size_t columns, Rows out) {
    for (size_t top = 0; top < rows || top % KERNEL_BLOCK != 0; top += 4)
        for (size_t left = 0; left < columns; left += 4) {
            Four v[4];
            UNROLL
            for (size_t r = 0; r < 4; r++)
                v[r] = top + r < rows ? *(const Four *)(in.values + (top + r) * in.stride + left) : (Four){0};
            Four a = __builtin_shufflevector(v[0], v[1], 0, 4, 1, 5),
                 b = __builtin_shufflevector(v[0], v[1], 2, 6, 3, 7);
            Four c = __builtin_shufflevector(v[2], v[3], 0, 4, 1, 5),
                 d = __builtin_shufflevector(v[2], v[3], 2, 6, 3, 7);
            float *to = out.values + left * out.stride + top;
            *(Four *)to = __builtin_shufflevector(a, c, 0, 1, 4, 5);
            *(Four *)(to + out.stride) = __builtin_shufflevector(a, c, 2, 3, 6, 7);
            *(Four *)(to + 2 * out.stride) = __builtin_shufflevector(b, d, 0, 1, 4, 5);
            *(Four *)(to + 3 * out.stride) = __builtin_shufflevector(b, d, 2, 3, 6, 7);
        }
}

#define KERNELS(name, narrow_sums, multiply) \
    { name, narrow_sums, multiply, quantize, quantize_weights, add_norm, softmax, product, transpose }
