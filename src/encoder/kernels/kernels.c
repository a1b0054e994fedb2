#include "encoder/kernels/kernels.h"

/* One half takes the first two of every four inputs, and the other the rest. */
int narrow_weight(const int8_t *weights, size_t inputs) {
    int most = 0;
    for (size_t run = 0; run < inputs; run += NARROW_RUN) {
        int sums[2] = {0}, sizes[2] = {0};
#pragma GCC unroll 16
        for (size_t i = 0; i < NARROW_RUN; i++) {
            sums[i / 2 % 2] += weights[run + i];
            sizes[i / 2 % 2] += ABS(weights[run + i]);
        }
        most = MAX(most, MAX(sizes[0] + ABS(sums[0]), sizes[1] + ABS(sums[1])) / 2);
    }
    return most;
}

#ifdef __x86_64__
#include <cpuid.h>

/* Not every compiler's __builtin_cpu_supports() knows it. */
static bool has_avx_vnni(void) {
    unsigned a = 0, b = 0, c = 0, d = 0;
    return __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & bit_AVXVNNI);
}

const Kernels *kernels_select(void) {
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = __builtin_cpu_supports("avx512bw");
    const struct {
        const Kernels *kernels;
        bool usable;
    } sets[] = {{&kernels_portable, true},
                {&kernels_avx2, avx2},
                {&kernels_avx2_vnni, avx2 && has_avx_vnni()},
                {&kernels_avx512, avx512},
                {&kernels_avx512_vnni, avx512 && __builtin_cpu_supports("avx512vnni")}};
    const char *limit = g_getenv("ONEDNN_MAX_CPU_ISA");
    const Kernels *best = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++) {
        best = sets[i].usable ? sets[i].kernels : best;
        if (limit && g_ascii_strcasecmp(limit, sets[i].kernels->name) == 0)
            break;
    }
    return best;
}
#else
const Kernels *kernels_select(void) {
    return &kernels_portable;
}
#endif
