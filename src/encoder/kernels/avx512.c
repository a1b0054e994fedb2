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

const Kernels kernels_avx512 = KERNELS("avx512");
#endif
