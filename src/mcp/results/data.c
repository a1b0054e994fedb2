#include "mcp/results/data.h"

#include "mcp/results/literals.h"
#include "mcp/results/tables.h"

#include <string.h>

/* Indented JSON is a few times its compact size. Past this, structuredContent only describes the text. */
#define MAX_TEXT_TO_STRUCTURED 8

/* SDKs wrap a tool's string as {"result": …} or {"content": …}, which adds nothing to the text. */
static bool only_wraps(Span structured, const char *text) {
    SpanIter it = span_iter(structured);
    if (!span_next(&it))
        return false;
    Span first = it.value;
    return !span_next(&it) && span_is_string(first, text);
}

Data data_of(Span result, const char *text) {
    size_t size = strlen(text);
    Data structured = {span_get(result, "structuredContent"), .source = "structuredContent"};
    if (!span_is_given(structured.json))
        structured = (Data){0};
    else if (structured.json.size * MAX_TEXT_TO_STRUCTURED >= size && !only_wraps(structured.json, text))
        return structured;

    Data data = {.source = "JSON"};
    if (span_parse(text, size, &data.json, NULL))
        return data;
    return literals_read(text, &data) || tables_read(text, &data) ? data : structured;
}
