/* Whatever a backend returns, a host of any revision gets one line of valid JSON. */
#include "fuzz.h"
#include "mcp/result_compat.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Span result;
    if (!span_parse((const char *)data, size, &result, NULL))
        return 0;
    for (Revision host = REVISION_2024_11_05; host <= REVISION_MODERN; host++) {
        for (ResultKind kind = RESULT_OF_TOOL; kind <= RESULT_OF_COMPLETION; kind++) {
            g_autoptr(GString) out = g_string_new("{");
            result_compat_write(out, kind, result, host);
            g_string_append_c(out, '}');
            Span adapted;
            SpanFault fault = span_scan(out->str, out->len, &adapted);
            g_assert_true(!fault.cause || fault.too_deep);
            g_assert_null(strchr(out->str, '\n'));
        }
    }
    return 0;
}
