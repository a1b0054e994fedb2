/* The integer products are exact with every set of kernels and at every height, also at the ends of both
 * ranges, where narrow sums would overflow. */
#include "encoder/kernels/kernels.h"

enum { INPUTS = 96, OUTPUTS = 64, MAX_ROWS = 23 };
#ifdef __aarch64__
typedef int8_t Input;
enum { LEAST = -128 };
#else
typedef uint8_t Input;
enum { LEAST = 0 };
#endif

static void check_height(const Kernels *kernels, size_t rows) {
    int limit = kernels->narrow_sums ? MAX_NARROW_WEIGHT / (NARROW_RUN / 2) : INT8_MAX;
    int8_t weights[OUTPUTS * INPUTS];
    Input in[MAX_ROWS][INPUTS];
    Range ranges[MAX_ROWS];
    float ones[OUTPUTS], zeros[OUTPUTS] = {0}, out[MAX_ROWS][OUTPUTS];
    for (size_t i = 0; i < INPUTS; i++) {
        for (size_t o = 0; o < OUTPUTS; o++) {
            int ends[] = {limit, -limit, g_test_rand_int_range(-limit, limit + 1)};
            weights[packed_place(o, i, INPUTS)] = (int8_t)ends[MIN(o, 2)];
            ones[o] = 1;
        }
        for (size_t r = 0; r < rows; r++) {
            int ends[] = {255, 0, g_test_rand_int_range(0, 256)};
            in[r][i] = (Input)(LEAST + ends[MIN(r, 2)]);
            ranges[r] = (Range){0, 1};
        }
    }
    kernels->multiply(
        &(Product){(uint8_t *)in, ranges, weights, {ones, zeros, zeros}, rows, INPUTS, OUTPUTS, false, *out});
    for (size_t r = 0; r < rows; r++)
        for (size_t o = 0; o < OUTPUTS; o++) {
            int sum = 0;
            for (size_t i = 0; i < INPUTS; i++)
                sum += in[r][i] * weights[packed_place(o, i, INPUTS)];
            g_assert_cmpfloat(out[r][o], ==, sum);
        }
}

static void test_exact(void) {
    const char *limits[] = {"SSE41", "AVX2", "AVX2_VNNI", "AVX512_CORE", "ALL"};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        g_setenv("ONEDNN_MAX_CPU_ISA", limits[i], TRUE);
        g_test_message("%s", kernels_select()->name);
        for (size_t rows = 1; rows <= MAX_ROWS; rows++)
            check_height(kernels_select(), rows);
    }
}

static void test_narrow_weight(void) {
    /* The second run's first halves, at 16, 17, 20 and 29, hold 90 and -110; its second halves 100. */
    const int8_t weights[2 * NARROW_RUN] = {50, 50, [16] = 90, -70, 100, [20] = -30, [29] = -10};
    g_assert_cmpint(narrow_weight(weights, NARROW_RUN), ==, 100);
    g_assert_cmpint(narrow_weight(weights, sizeof weights), ==, 110);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/multiply/exact", test_exact);
    g_test_add_func("/multiply/narrow-weight", test_narrow_weight);
    return g_test_run();
}
