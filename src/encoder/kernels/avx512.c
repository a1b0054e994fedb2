#include "encoder/kernels/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 16
#define TARGET __attribute__((target("avx512f")))
#define FMA(a, b, c) _mm512_fmadd_ps(a, b, c)
#define LARGER(a, b) _mm512_max_ps(a, b)
#define SMALLER(a, b) _mm512_min_ps(a, b)
#define LOW_BYTES(a) _mm512_cvtepi32_epi8((__m512i)(a))
#include "encoder/kernels/body.h"

#define MULTIPLY_ROWS 10
#define MULTIPLY multiply
#define MULTIPLY_TARGET __attribute__((target("avx512f,avx512bw")))
#define DOT(sums, a, b) _mm512_add_epi16((__m512i)(sums), _mm512_maddubs_epi16((__m512i)(a), (__m512i)(b)))
#define WIDEN(sums) _mm512_madd_epi16((__m512i)(sums), _mm512_set1_epi16(1))
#include "encoder/kernels/multiply.h"

#define MULTIPLY multiply_vnni
#define MULTIPLY_TARGET __attribute__((target("avx512f,avx512vnni")))
#define DOT(sums, a, b) _mm512_dpbusd_epi32((__m512i)(sums), (__m512i)(a), (__m512i)(b))
#include "encoder/kernels/multiply.h"

const Kernels kernels_avx512 = KERNELS("AVX512_CORE", true, multiply);
const Kernels kernels_avx512_vnni = KERNELS("AVX512_CORE_VNNI", false, multiply_vnni);
#endif
