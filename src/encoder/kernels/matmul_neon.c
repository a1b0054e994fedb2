/* On arm64, oneDNN multiplies integers with its reference code, in doubles, unless it was built with Arm's
 * own library. */
#include "encoder/kernels/matmul.h"

#ifdef MATMUL_NEON
#include <arm_neon.h>
#include <string.h>

/* Arm multiplies only bytes that are both signed, so SHIFT is taken off each input and added to the sum. */
enum { TILE = 4, LANES = 16, SHIFT = 128 };

struct Matmul {
    char unused;
};

Matmul *matmul_new(void) {
    return g_new0(Matmul, 1);
}

void matmul_free(Matmul *self) {
    g_free(self);
}

/* The weights as they are, and then SHIFT times the sum of each row. */
void *matmul_pack(Matmul *self G_GNUC_UNUSED, const int8_t *weights, size_t inputs, size_t outputs,
                  GError **error G_GNUC_UNUSED) {
    g_assert(inputs % LANES == 0 && outputs % TILE == 0);
    int8_t *packed = g_aligned_alloc0(outputs, inputs + sizeof(int32_t), LANES);
    memcpy(packed, weights, outputs * inputs);
    int32_t *shifts = (int32_t *)(packed + outputs * inputs);
    for (size_t output = 0; output < outputs; output++)
        for (size_t i = 0; i < inputs; i++)
            shifts[output] += SHIFT * weights[output * inputs + i];
    return packed;
}

/* Weights are within ±127, so two products fit in 16 bits. */
static inline int32x4_t add_products(int32x4_t sum, int8x16_t a, int8x16_t b) {
#ifdef __ARM_FEATURE_DOTPROD
    return vdotq_s32(sum, a, b);
#else
    return vpadalq_s16(sum, vmlal_high_s8(vmull_s8(vget_low_s8(a), vget_low_s8(b)), a, b));
#endif
}

static void multiply_tile(const uint8_t *in, const int8_t *weights, int32x4_t shifts, size_t inputs,
                          size_t outputs, int32_t *out) {
    int32x4_t sums[TILE][TILE] = {0};
    for (size_t i = 0; i < inputs; i += LANES) {
#pragma GCC unroll 4
        for (size_t row = 0; row < TILE; row++) {
            int8x16_t values =
                vreinterpretq_s8_u8(vsubq_u8(vld1q_u8(in + row * inputs + i), vdupq_n_u8(SHIFT)));
#pragma GCC unroll 4
            for (size_t column = 0; column < TILE; column++)
                sums[row][column] =
                    add_products(sums[row][column], values, vld1q_s8(weights + column * inputs + i));
        }
    }
#pragma GCC unroll 4
    for (size_t row = 0; row < TILE; row++) {
        int32x4_t totals =
            vpaddq_s32(vpaddq_s32(sums[row][0], sums[row][1]), vpaddq_s32(sums[row][2], sums[row][3]));
        vst1q_s32(out + row * outputs, vaddq_s32(totals, shifts));
    }
}

bool matmul_run(Matmul *self G_GNUC_UNUSED, const void *packed, size_t inputs, size_t outputs,
                const uint8_t *in, size_t rows, int32_t *out, GError **error G_GNUC_UNUSED) {
    g_assert(rows > 0 && rows <= MATMUL_MAX_ROWS);
    const int8_t *weights = packed;
    const int32_t *shifts = (const int32_t *)(weights + outputs * inputs);
    for (size_t output = 0; output < outputs; output += TILE)
        for (size_t row = 0; row < rows; row += TILE)
            multiply_tile(in + row * inputs, weights + output * inputs, vld1q_s32(shifts + output), inputs,
                          outputs, out + row * outputs + output);
    return true;
}
#endif
