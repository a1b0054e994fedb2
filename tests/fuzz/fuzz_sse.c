/* Any bytes as a stream of events: however they are cut, the same events come out, under any limit. */
#include "fuzz.h"
#include "support/streams.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GRand) cuts = g_rand_new_with_seed(size);
    for (size_t limit = 16; limit <= 4096; limit *= 16) {
        g_autofree char *whole = stream_as_events((const char *)data, size, limit, NULL);
        g_autofree char *pieces = stream_as_events((const char *)data, size, limit, cuts);
        g_assert_cmpstr(whole, ==, pieces);
    }
    return 0;
}
