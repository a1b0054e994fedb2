#include "catalog/dense.h"

#include <math.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

size_t dense_padded(size_t width) {
    return (width + DENSE_BLOCK - 1) / DENSE_BLOCK * DENSE_BLOCK;
}

float dense_quantize(const float *vector, size_t width, int8_t *out) {
    float largest = 0;
    float squares = 0;
    for (size_t i = 0; i < width; i++) {
        largest = fabsf(vector[i]) > largest ? fabsf(vector[i]) : largest;
        squares += vector[i] * vector[i];
    }
    memset(out, 0, dense_padded(width));
    if (!isnormal(squares))
        return 0;
    for (size_t i = 0; i < width; i++)
        out[i] = (int8_t)lrintf(vector[i] / largest * INT8_MAX);
    return largest / INT8_MAX / sqrtf(squares);
}

/* Compilers turn the block of fixed length into SSE2 or NEON. */
static void products_portable(const int8_t *vector, const int8_t *rows, size_t count, size_t width,
                              int32_t *out) {
    for (size_t row = 0; row < count; row++, rows += width) {
        int32_t sum = 0;
        for (size_t block = 0; block < width; block += DENSE_BLOCK)
            for (size_t i = 0; i < DENSE_BLOCK; i++)
                sum += vector[block + i] * rows[block + i];
        out[row] = sum;
    }
}

#ifdef __x86_64__
/* The byte product wants one side unsigned, so the vector's signs move to the row. With values within
 * ±127, a pair of products fits its 16 bits. */
__attribute__((target("avx2"))) static void products_avx2(const int8_t *vector, const int8_t *rows,
                                                          size_t count, size_t width, int32_t *out) {
    for (size_t row = 0; row < count; row++, rows += width) {
        __m256i sums = _mm256_setzero_si256();
        for (size_t block = 0; block < width; block += DENSE_BLOCK) {
            __m256i a = _mm256_loadu_si256((const __m256i *)(vector + block));
            __m256i b = _mm256_loadu_si256((const __m256i *)(rows + block));
            __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(a), _mm256_sign_epi8(b, a));
            sums = _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        }
        __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
        sum = _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum));
        out[row] = _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_srli_epi64(sum, 32)));
    }
}
#endif

void dense_products(const int8_t *vector, const int8_t *rows, size_t count, size_t width, int32_t *out) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        products_avx2(vector, rows, count, width, out);
        return;
    }
#endif
    products_portable(vector, rows, count, width, out);
}
