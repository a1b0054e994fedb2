#include "encoder/kernels/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 8
#define TARGET __attribute__((target("avx2,fma")))

TARGET static inline __m128i low_bytes(__m256i words) {
    __m256i halves = _mm256_shuffle_epi8(words, _mm256_set1_epi32(0x0C080400));
    return _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
}

#define FMA(a, b, c) _mm256_fmadd_ps(a, b, c)
#define LARGER(a, b) _mm256_max_ps(a, b)
#define SMALLER(a, b) _mm256_min_ps(a, b)
#define LOW_BYTES(a) low_bytes((__m256i)(a))
#include "encoder/kernels/body.h"

#define MULTIPLY_ROWS 5
#define MULTIPLY multiply
#define MULTIPLY_TARGET TARGET
#define DOT(sums, a, b) _mm256_add_epi16((__m256i)(sums), _mm256_maddubs_epi16((__m256i)(a), (__m256i)(b)))
#define WIDEN(sums) _mm256_madd_epi16((__m256i)(sums), _mm256_set1_epi16(1))
#include "encoder/kernels/multiply.h"

#define MULTIPLY multiply_vnni
#define MULTIPLY_TARGET __attribute__((target("avx2,fma,avxvnni")))
#define DOT(sums, a, b) _mm256_dpbusd_avx_epi32((__m256i)(sums), (__m256i)(a), (__m256i)(b))
#include "encoder/kernels/multiply.h"

const Kernels kernels_avx2 = KERNELS("AVX2", true, multiply);
const Kernels kernels_avx2_vnni = KERNELS("AVX2_VNNI", false, multiply_vnni);
#endif
