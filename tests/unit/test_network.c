/* What callers rely on beyond accuracy, which test_golden.c covers. */
#include "base/platform.h"
#include "base/sync.h"
#include "support/base_model.h"

#include <string.h>

static const char *const texts[] = {
    "", "list files", "post a message to a channel, and then pin it",
    "search the web for recent news about batteries and summarise each article"};

static Network *toy_network(CoreLimiter *cores) {
    g_autofree char *adapter = NULL;
    gsize size = 0;
    g_assert_true(g_file_get_contents(SOURCE_DIR "/tests/golden/toy.safetensors", &adapter, &size, NULL));
    return base_model_network(adapter, size, cores, NULL);
}

static void test_batch_limits(void) {
    g_autoptr(Tokenizer) tokenizer = base_model_tokenizer();
    g_autoptr(Batch) batch = batch_new(tokenizer);
    g_autofree char *many = g_strnfill(5000, '.');
    g_assert_cmpuint(batch_sequence(batch, batch_add(batch, many, 10)).length, ==, 10);
    g_assert_cmpuint(batch_sequence(batch, batch_add(batch, many, SIZE_MAX)).length, ==, SEQUENCE_MAX_TOKENS);
    g_assert_cmpuint(batch_sequence(batch, batch_add(batch, many, 0)).length, ==, 2);
    g_assert_cmpuint(batch_sequence(batch, batch_add(batch, many, 20)).offset, ==,
                     10 + SEQUENCE_MAX_TOKENS + 2);
}

static void test_invalid_text_is_dropped(void) {
    g_autoptr(Tokenizer) tokenizer = base_model_tokenizer();
    Token clean[4], broken[4];
    g_assert_cmpuint(tokenizer_split(tokenizer, "file", clean, 4), ==, 1);
    g_assert_cmpuint(tokenizer_split(tokenizer, "fi\xFF\xED\xA0\x80le\xE6\x9D", broken, 4), ==, 1);
    g_assert_cmpuint(broken[0].id, ==, clean[0].id);
}

typedef struct {
    const Tokenizer *tokenizer;
    const Network *network;
    float *alone[G_N_ELEMENTS(texts)];
    atomic_uint seed;
} Shared;

static void *embed_random_batches(void *data) {
    Shared *shared = data;
    g_autoptr(GRand) random = g_rand_new_with_seed(shared->seed++);
    size_t width = network_width(shared->network);
    for (int round = 0; round < 4; round++) {
        int picks[40], count = g_rand_int_range(random, 0, round % 2 ? 6 : (int)G_N_ELEMENTS(picks));
        g_autoptr(Batch) batch = batch_new(shared->tokenizer);
        for (int i = 0; i < count; i++) {
            picks[i] = g_rand_int_range(random, 0, G_N_ELEMENTS(texts));
            batch_add(batch, texts[picks[i]], 64);
        }
        Priority priority = g_rand_boolean(random) ? PRIORITY_SEARCH : PRIORITY_INDEX;
        g_autofree float *rows = network_run(shared->network, batch, priority, NULL);
        for (int i = 0; i < count; i++) {
            Sequence sequence = batch_sequence(batch, i);
            size_t size = sequence.length * width * sizeof(float);
            g_assert_cmpmem(rows + sequence.offset * width, size, shared->alone[picks[i]], size);
        }
    }
    return NULL;
}

static void test_same_in_any_batch_and_thread(void) {
    g_autoptr(Tokenizer) tokenizer = base_model_tokenizer();
    g_autoptr(CoreLimiter) cores = core_limiter_new(3);
    g_autoptr(Network) network = toy_network(cores);
    Shared shared = {.tokenizer = tokenizer, .network = network};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(Batch) batch = batch_new(tokenizer);
        batch_add(batch, texts[i], 64);
        shared.alone[i] = network_run(network, batch, PRIORITY_INDEX, NULL);
    }
    embed_random_batches(&shared); /* with cores to spare, which then share its sequences */
    pthread_t threads[5];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        g_assert_true(thread_start(&threads[i], embed_random_batches, &shared, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(shared.alone[i]);
}

static void test_adapter_extras(void) {
    g_autoptr(CoreLimiter) cores = core_limiter_new(2);
    g_autoptr(Network) toy = toy_network(cores);
    g_autoptr(Network) stock = base_model_network(NULL, 0, cores, NULL);
    const float expected[] = {0.5F, -2, 0x1p-20F};
    size_t count = 0;
    const float *head = network_head(toy, "head.toy.weight", &count);
    g_assert_cmpmem(head, count * sizeof(float), expected, sizeof expected);
    g_assert_null(network_head(stock, "head.toy.weight", &count));
}

typedef struct {
    const char *name, *tensor, *layers, *complaint;
    size_t columns; /* of its one row, which is all zeros */
} BadAdapter;

static const BadAdapter bad_adapters[] = {
    {"unknown-tensor", "encoder.layer.0.nothing.delta", "1", "changes nothing", 384},
    {"word-embeddings", "embeddings.word_embeddings.weight.lora_a", "1", "changes nothing", 384},
    {"half-a-pair", "encoder.layer.0.attention.self.key.weight.lora_a", "1", "key.weight.lora_b of 384 by 1",
     384},
    {"wrong-shape", "encoder.layer.0.intermediate.dense.bias.delta", "1", "of 1 by 1536", 384},
    {"sinks-of-another-shape", "sinks", "1", "of 24 by 768", 384},
    {"too-many-layers", "head.bias", "99", "'feed_forward_layers' must be", 384},
};

static void test_bad_adapter(gconstpointer data) {
    const BadAdapter *c = data;
    g_autofree char *header =
        g_strdup_printf("{\"__metadata__\":{\"feed_forward_layers\":\"%s\"},\"%s\":{\"dtype\":"
                        "\"F16\",\"shape\":[1,%zu],\"data_offsets\":[0,%zu]}}",
                        c->layers, c->tensor, c->columns, 2 * c->columns);
    guint64 length = strlen(header);
    g_autoptr(GString) file = g_string_new_len((const char *)&length, sizeof length);
    g_string_append_len(g_string_append(file, header), (char[4096]){0}, (gssize)(2 * c->columns));
    g_autoptr(CoreLimiter) cores = core_limiter_new(1);
    g_autoptr(GError) error = NULL;
    g_assert_null(base_model_network(file->str, file->len, cores, &error));
    g_assert_nonnull(strstr(error->message, c->complaint));
}

int main(int argc, char **argv) {
    platform_init();
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/network/batch-limits", test_batch_limits);
    g_test_add_func("/network/invalid-text-is-dropped", test_invalid_text_is_dropped);
    g_test_add_func("/network/same-in-any-batch-and-thread", test_same_in_any_batch_and_thread);
    g_test_add_func("/network/adapter-extras", test_adapter_extras);
    for (size_t i = 0; i < G_N_ELEMENTS(bad_adapters); i++) {
        g_autofree char *path = g_strconcat("/network/bad-adapter/", bad_adapters[i].name, NULL);
        g_test_add_data_func(path, &bad_adapters[i], test_bad_adapter);
    }
    return g_test_run();
}
