#include "eval/suite_files.h"

#include "base/text.h"

#include <string.h>

GPtrArray *suite_read_cases(const char *path, SuiteRowReader read, const void *context,
                            GDestroyNotify free_item, GError **error) {
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    g_autoptr(GPtrArray) cases = g_ptr_array_new_with_free_func(free_item);
    size_t at = text_bom_size(text);
    for (size_t number = 1; at < size; number++) {
        const char *line = text + at, *end = memchr(line, '\n', size - at);
        size_t length = end ? (size_t)(end - line) : size - at, indent = strspn(line, " \t\r");
        at += length + 1;
        if (indent >= length || g_str_has_prefix(line + indent, "//"))
            continue;
        Span row;
        void *item = span_parse(line, length, &row, error) ? read(row, number, context, error) : NULL;
        if (!item) {
            g_prefix_error(error, "%s:%zu: ", path, number);
            return NULL;
        }
        g_ptr_array_add(cases, item);
    }
    return g_steal_pointer(&cases);
}

static bool add_servers(GPtrArray *servers, Span text, SuiteRowReader read, const void *context,
                        GError **error) {
    Span root;
    if (!span_parse(text.data, text.size, &root, error))
        return false;
    Span rows = span_get(root, "servers");
    if (span_type(rows) != SPAN_ARRAY)
        return fail(error, SB_ERROR_INVALID, "expected an object with a list of \"servers\"");
    for (SpanIter it = span_iter(rows); span_next(&it);) {
        void *server = read(it.value, 0, context, error);
        if (!server)
            return false;
        g_ptr_array_add(servers, server);
    }
    return true;
}

GPtrArray *suite_read_servers(const char *path, SuiteRowReader read, const void *context,
                              GDestroyNotify free_item, GError **error) {
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    size_t mark = text_bom_size(text);
    g_autoptr(GPtrArray) servers = g_ptr_array_new_with_free_func(free_item);
    if (add_servers(servers, (Span){text + mark, size - mark}, read, context, error))
        return g_steal_pointer(&servers);
    g_prefix_error(error, "%s: ", path);
    return NULL;
}

void suite_name_case(Span row, size_t line, char **id, char **kind) {
    *id = span_string(span_get(row, "id"));
    *id = *id ? *id : g_strdup_printf("line %zu", line);
    *kind = span_string(span_get(row, "kind"));
    *kind = *kind ? *kind : g_strdup("other");
}
