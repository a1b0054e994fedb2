/* The integer products are exact, also at the ends of both ranges, where narrow sums would overflow. */
#include "encoder/kernels/kernels.h"
#include "encoder/kernels/matmul.h"

enum { INPUTS = 96, OUTPUTS = 64, ROWS = 7 };

static void test_exact(void) {
    int limit = kernels_weight_limit();
    int8_t weights[OUTPUTS][INPUTS];
    uint8_t in[MATMUL_MAX_ROWS][INPUTS] = {0};
    int32_t out[MATMUL_MAX_ROWS][OUTPUTS];
    for (int i = 0; i < INPUTS; i++) {
        for (int o = 0; o < OUTPUTS; o++)
            weights[o][i] = (int8_t)(o == 0   ? limit
                                     : o == 1 ? -limit
                                              : g_test_rand_int_range(-limit, limit + 1));
        for (int r = 0; r < ROWS; r++)
            in[r][i] = (uint8_t)(r == 0 ? 255 : r == 1 ? 0 : g_test_rand_int_range(0, 256));
    }
    Matmul *matmul = matmul_new();
    void *packed = matmul_pack(matmul, *weights, INPUTS, OUTPUTS, NULL);
    g_assert_true(packed && matmul_run(matmul, packed, INPUTS, OUTPUTS, *in, ROWS, *out, NULL));
    for (int r = 0; r < ROWS; r++)
        for (int o = 0; o < OUTPUTS; o++) {
            int sum = 0;
            for (int i = 0; i < INPUTS; i++)
                sum += in[r][i] * weights[o][i];
            g_assert_cmpint(out[r][o], ==, sum);
        }
    g_aligned_free(packed);
    matmul_free(matmul);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/matmul/exact", test_exact);
    return g_test_run();
}
