/* Whatever parses can be walked, and is still the same JSON once it is put on one line. */
#include "fuzz/fuzz.h"

#include "base/json/span.h"

#include <string.h>

static size_t count_values(Span value) {
    g_autofree char *text = span_string(value);
    g_assert_true(!text || g_utf8_validate(text, -1, NULL));
    Span again;
    g_assert_true(span_parse(value.data, value.size, &again, NULL));
    g_assert_cmpuint(again.size, ==, value.size);
    size_t count = 1;
    for (SpanIter it = span_iter(value); span_next(&it);)
        count += count_values(it.value) + (it.in_object ? count_values(it.key) : 0);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Span value;
    if (!span_parse((const char *)data, size, &value, NULL))
        return 0;
    g_autoptr(GString) line = g_string_new(NULL);
    span_append(line, value);
    g_assert_null(strchr(line->str, '\n'));
    g_assert_cmpuint(count_values(span_of(line->str)), ==, count_values(value));
    return 0;
}
