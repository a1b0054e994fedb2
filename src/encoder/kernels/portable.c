#include "encoder/kernels/kernels.h"

#ifdef __aarch64__
#include <arm_neon.h>
#define LEAST_INPUT (-128)
#else
#include <emmintrin.h>
#endif

#define LANES 4
#define TARGET

typedef uint8_t Bytes __attribute__((vector_size(LANES)));

#define SELECT(mask, a, b) ((Vector)(((mask) & (Words)(a)) | (~(mask) & (Words)(b))))
#define FMA(a, b, c) ((a) * (b) + (c))
#define LARGER(a, b) SELECT((a) > (b), a, b)
#define SMALLER(a, b) SELECT((a) < (b), a, b)
#define LOW_BYTES(a) __builtin_convertvector(a, Bytes)
#include "encoder/kernels/body.h"

#ifdef __aarch64__
#define MULTIPLY_ROWS 8

INLINE int32x4_t dot(int32x4_t sums, int8x16_t a, int8x16_t b) {
#ifdef __ARM_FEATURE_DOTPROD
    return vdotq_s32(sums, a, b);
#else /* weights are within ±127, so two products fit in 16 bits */
    return vpadalq_s16(sums, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
#endif
}
#define DOT(sums, a, b) dot((int32x4_t)(sums), (int8x16_t)(a), (int8x16_t)(b))
#else
#define MULTIPLY_ROWS 4

/* SSE2 multiplies no bytes, so the even and the odd ones are widened in place. */
INLINE Words dot(__m128i a, __m128i b) {
    __m128i even =
        _mm_madd_epi16(_mm_and_si128(a, _mm_set1_epi16(0xFF)), _mm_srai_epi16(_mm_slli_epi16(b, 8), 8));
    return (Words)even + (Words)_mm_madd_epi16(_mm_srli_epi16(a, 8), _mm_srai_epi16(b, 8));
}
#define DOT(sums, a, b) ((sums) + dot((__m128i)(a), (__m128i)(b)))
#endif

#define MULTIPLY multiply
#define MULTIPLY_TARGET
#include "encoder/kernels/multiply.h"

const Kernels kernels_portable = KERNELS("SSE41", false, multiply);
