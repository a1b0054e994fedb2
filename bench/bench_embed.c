/* bench_embed.c: times an encoder, and prints one JSON object. embed.py runs it beside
 * ONNX Runtime.
 *
 * Usage: bench_embed ROUNDS MODEL_FOLDER QUERY... */
#include "base/json/writer.h"
#include "base/platform.h"
#include "encoder/loader.h"
#include "eval/tally.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_TOKENS = 128, BATCH_TOKENS = 400 };

static double millis_since(gint64 start) {
    return (double)(g_get_monotonic_time() - start) / 1e3;
}

/* Tokenizes and embeds queries from `first` on, until the batch has `tokens` tokens or more. */
static double time_batch(const ModelSet *set, char **queries, size_t count, size_t first, size_t tokens) {
    gint64 start = g_get_monotonic_time();
    g_autoptr(Batch) batch = batch_new(set->tokenizer);
    for (size_t i = first; batch_token_count(batch) < tokens; i++)
        batch_add(batch, queries[i % count], MAX_TOKENS);
    g_autoptr(GError) error = NULL;
    g_autofree float *vectors = network_run(set->retrieval, batch, PRIORITY_SEARCH, &error);
    g_assert_no_error(error);
    return millis_since(start);
}

static double time_batches(const ModelSet *set, char **queries, size_t count, size_t runs, size_t tokens) {
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(double));
    for (size_t run = 0; run < runs; run++) {
        double millis = time_batch(set, queries, count, run, tokens);
        g_array_append_val(times, millis);
    }
    return eval_percentile(&g_array_index(times, double, 0), times->len, 50);
}

int main(int argc, char **argv) {
    platform_init();
    guint64 rounds = 0;
    if (argc < 4 || !g_ascii_string_to_unsigned(argv[1], 10, 1, G_MAXINT, &rounds, NULL)) {
        fputs("usage: bench_embed ROUNDS MODEL_FOLDER QUERY...\n", stderr);
        return 2;
    }
    char **queries = argv + 3;
    size_t count = (size_t)argc - 3;

    gint64 start = g_get_monotonic_time();
    g_autoptr(Models) models = models_new(&(ModelsOptions){.folder = argv[2]});
    const ModelSet *set = models_wait(models, NO_DEADLINE);
    if (!set)
        return 1;
    g_autoptr(GString) out = g_string_new(NULL);
    write_object(out, NULL);
    write_double(out, "load_ms", millis_since(start));
    write_double(out, "first_query_ms", time_batch(set, queries, count, 0, 1));
    /* One sequence never leaves its thread, whereas a batch spreads over idle cores. */
    write_double(out, "query_p50_ms", time_batches(set, queries, count, rounds * count, 1));
    write_double(out, "batch_400_tokens_p50_ms", time_batches(set, queries, count, rounds, BATCH_TOKENS));
    write_object_end(out);
    puts(out->str);
    return 0;
}
