#include "encoder/kernels/kernels.h"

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
