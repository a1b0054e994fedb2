/* The tokenizer and the networks against PyTorch's results, which tests/golden/regenerate.py records. */
#include "base/embedded.h"
#include "base/json/tree.h"
#include "base/platform.h"
#include "catalog/token_codes.h"
#include "encoder/kernels/kernels.h"
#include "encoder/safetensors.h"
#include "support/base_model.h"

#include <math.h>
#include <string.h>

#define GOLDEN SOURCE_DIR "/tests/golden/"
#define MIN_COSINE 0.99
#define MIN_TOKEN_COSINE 0.98 /* single states have no mean to even out their rounding */

static json_object *read_cases(const char *section) {
    g_autoptr(json_object) all = json_object_from_file(GOLDEN "cases.json");
    json_object *cases = json_member(all, section, json_type_array);
    g_assert_cmpuint(json_object_array_length(cases), >, 10);
    return json_object_get(cases);
}

static gint64 number_at(json_object *object, const char *key, size_t index) {
    return json_object_get_int64(json_object_array_get_idx(json_member(object, key, json_type_array), index));
}

static void test_tokens(void) {
    g_autoptr(Tokenizer) tokenizer = base_model_tokenizer();
    g_autoptr(json_object) cases = read_cases("tokens");
    for (size_t c = 0; c < json_object_array_length(cases); c++) {
        json_object *expected = json_object_array_get_idx(cases, c);
        g_test_message("case %zu", c);
        Token tokens[128];
        size_t count =
            tokenizer_split(tokenizer, json_string(expected, "text"), tokens, G_N_ELEMENTS(tokens));
        g_assert_cmpuint(count, ==, json_object_array_length(json_member(expected, "ids", json_type_array)));
        for (size_t i = 0; i < count; i++) {
            g_assert_cmpint(tokens[i].id, ==, number_at(expected, "ids", i));
            g_assert_cmpint(tokens[i].start, ==, number_at(expected, "offsets", 2 * i));
            g_assert_cmpint(tokens[i].end, ==, number_at(expected, "offsets", 2 * i + 1));
        }
    }
}

static Batch *golden_batch(const Tokenizer *tokenizer) {
    g_autoptr(json_object) cases = read_cases("sequences");
    Batch *batch = batch_new(tokenizer);
    for (size_t i = 0; i < json_object_array_length(cases); i++)
        batch_add(batch, json_object_get_string(json_object_array_get_idx(cases, i)), SEQUENCE_MAX_TOKENS);
    return batch;
}

static double cosine(const float *a, const float *b, size_t width) {
    double dot = 0, a_squared = 0, b_squared = 0;
    for (size_t i = 0; i < width; i++) {
        dot += a[i] * b[i];
        a_squared += a[i] * a[i];
        b_squared += b[i] * b[i];
    }
    /* With sinks, an empty text has only zeros. */
    return a_squared + b_squared == 0 ? 1 : dot / sqrt(a_squared * b_squared);
}

/* The state of each sequence's [CLS], which is recorded for every text, the longest included. */
static float *first_rows(const float *states, const Batch *batch, size_t width) {
    float *rows = g_new0(float, batch_size(batch) * width);
    for (size_t i = 0; i < batch_size(batch); i++)
        memcpy(rows + i * width, states + batch_sequence(batch, i).offset * width, width * sizeof(float));
    return rows;
}

static void compare(const float *actual, size_t rows, size_t width, const Safetensors *golden,
                    const char *name, double least) {
    const Tensor *tensor = safetensors_find(golden, name);
    g_autofree float *expected = safetensors_read_all(golden, tensor, NULL);
    double worst = 1, total = 0;
    g_assert_cmpuint(tensor->columns, ==, width);
    g_assert_cmpuint(tensor->rows, ==, rows);
    for (size_t row = 0; row < rows; row++) {
        double similarity = cosine(expected + row * width, actual + row * width, width);
        worst = MIN(worst, similarity);
        total += similarity;
    }
    g_test_message("%s, %s kernels: cosine %.4f on average, %.4f at worst", name, kernels_select()->name,
                   total / (double)rows, worst);
    g_assert_cmpfloat(worst, >=, least);
    g_assert_cmpfloat(total / (double)rows, >=, MIN_COSINE);
}

static void check_network(const char *name, const char *adapter, size_t size) {
    g_autofree char *path = g_strconcat(GOLDEN "states-", name, NULL);
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)adapter, size);
    g_autoptr(Safetensors) golden = safetensors_open(path, NULL);
    if (!golden ||
        g_strcmp0(g_hash_table_lookup(safetensors_metadata(golden), "adapter_sha256"), digest) != 0)
        g_error("%s is not for this adapter: run tests/golden/regenerate.py", path);

    g_autoptr(GError) error = NULL;
    g_autoptr(CoreLimiter) cores = core_limiter_new(2);
    g_autoptr(Network) network = base_model_network(adapter, size, cores, &error);
    g_assert_no_error(error);
    g_autoptr(Tokenizer) tokenizer = base_model_tokenizer();
    g_autoptr(Batch) batch = golden_batch(tokenizer);
    size_t width = network_width(network);
    g_autofree float *states = network_run(network, batch, PRIORITY_SEARCH, NULL);
    g_autofree float *means = g_new0(float, batch_size(batch) * width);
    for (size_t s = 0; s < batch_size(batch); s++) {
        Sequence sequence = batch_sequence(batch, s);
        states_mean(states + sequence.offset * width, sequence.length, width, means + s * width);
    }
    g_autofree float *firsts = first_rows(states, batch, width);
    compare(means, batch_size(batch), width, golden, "mean", MIN_COSINE);
    compare(firsts, batch_size(batch), width, golden, "cls", MIN_TOKEN_COSINE);
    compare(states, safetensors_find(golden, "tokens")->rows, width, golden, "tokens", MIN_TOKEN_COSINE);
}

static void test_stock(void) {
    check_network("stock.safetensors", NULL, 0);
}

static void test_toy_adapter(void) {
    g_autofree char *adapter = NULL;
    gsize size = 0;
    g_assert_true(g_file_get_contents(GOLDEN "toy.safetensors", &adapter, &size, NULL));
    check_network("toy.safetensors", adapter, size);
}

static void test_shipped_adapter(void) {
    size_t size = 0;
    const char *adapter = embedded_file("/models/retrieval.safetensors", &size);
    check_network("retrieval.safetensors", adapter, size);
}

#ifdef __x86_64__
static void test_older_processor(gconstpointer isa) {
    g_setenv("ONEDNN_MAX_CPU_ISA", isa, TRUE);
    g_test_trap_subprocess(g_str_equal(isa, "AVX2") ? "/golden/network/stock" : "/golden/network/toy-adapter",
                           0, 0);
    g_unsetenv("ONEDNN_MAX_CPU_ISA");
    g_test_trap_assert_passed();
}
#endif

int main(int argc, char **argv) {
    platform_init();
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/golden/tokens", test_tokens);
    g_test_add_func("/golden/network/stock", test_stock);
    g_test_add_func("/golden/network/toy-adapter", test_toy_adapter);
    g_test_add_func("/golden/network/shipped-adapter", test_shipped_adapter);
#ifdef __x86_64__
    g_test_add_data_func("/golden/processor/avx2", "AVX2", test_older_processor);
    g_test_add_data_func("/golden/processor/sse4", "SSE41", test_older_processor);
#endif
    return g_test_run();
}
