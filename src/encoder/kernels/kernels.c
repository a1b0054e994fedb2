#include "encoder/kernels/kernels.h"

#ifdef __x86_64__
#include <dnnl.h>

/* oneDNN's names for instruction sets are bit masks, each holding those that it implies. */
static bool has_isa(dnnl_cpu_isa_t isa) {
    return (dnnl_get_effective_cpu_isa() & isa) == isa;
}

const Kernels *kernels_select(void) {
    if (has_isa(dnnl_cpu_isa_avx512_core))
        return &kernels_avx512;
    return has_isa(dnnl_cpu_isa_avx2) ? &kernels_avx2 : &kernels_portable;
}

/* Without VNNI, two products are summed in 16 bits: 2 × 255 × 64 fits and 2 × 255 × 127 does not.
 * Taking that bit from the activations instead was less accurate. */
int kernels_weight_limit(void) {
    return has_isa(dnnl_cpu_isa_avx512_core_vnni) || has_isa(dnnl_cpu_isa_avx2_vnni) ? 127 : 64;
}
#else
const Kernels *kernels_select(void) {
    return &kernels_portable;
}

int kernels_weight_limit(void) {
    return 127;
}
#endif
