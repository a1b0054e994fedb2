/* Any bytes as a stdio stream: however they are cut, the same messages come out, under any limit.
 * Repair leaves valid JSON alone. */
#include "base/json/span.h"
#include "fuzz.h"
#include "protocol/repair.h"
#include "support/streams.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GRand) cuts = g_rand_new_with_seed(size);
    for (size_t limit = 16; limit <= 4096; limit *= 16) {
        g_autofree char *whole = stream_as_lines((const char *)data, size, limit, NULL);
        g_autofree char *pieces = stream_as_lines((const char *)data, size, limit, cuts);
        g_assert_cmpstr(whole, ==, pieces);
        g_autofree char *output = stream_as_output((const char *)data, size, limit, NULL);
        g_autofree char *cut_output = stream_as_output((const char *)data, size, limit, cuts);
        g_assert_cmpstr(output, ==, cut_output);
    }
    g_autoptr(GString) repaired = json_repair(size ? (const char *)data : "", size);
    Span value = {0};
    if (span_parse((const char *)data, size, &value, NULL))
        g_assert_cmpmem(repaired->str, repaired->len, data, size);
    return 0;
}
