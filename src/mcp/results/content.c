#include "mcp/results/content.h"

#include "base/json/writer.h"
#include "base/text.h"

#include <string.h>

bool block_is_media(Span block) {
    Span type = span_get(block, "type");
    return span_is_string(type, "image") || span_is_string(type, "audio");
}

static Span string_of(Span block, const char *own, const char *embedded) {
    Span field[2];
    span_pick(block, NAMES(own, "resource"), field);
    Span value = field[0].data ? field[0] : span_get(field[1], embedded);
    return span_type(value) == SPAN_STRING ? value : (Span){0};
}

Span block_text(Span block) {
    return string_of(block, "text", "text");
}

Span block_bytes(Span block) {
    return string_of(block, "data", "blob");
}

static char *quote_json(Span value) {
    g_autoptr(GString) json = g_string_new(NULL);
    span_append(json, value);
    GString *quoted = g_string_new(NULL);
    write_string(quoted, NULL, json->str);
    return g_string_free(quoted, FALSE);
}

char *content_written_text(Span result) {
    enum { CONTENT, STRUCTURED, FIELDS };
    Span field[FIELDS];
    span_pick(result, NAMES("content", "structuredContent"), field);
    g_autoptr(GString) text = g_string_new("\"");
    size_t blocks = 0;
    size_t texts = 0;
    Span bytes = {0};
    for (SpanIter it = span_iter(field[CONTENT]); span_next(&it); blocks++) {
        Span string = block_text(it.value);
        bytes = string.data ? (Span){0} : block_bytes(it.value);
        if (bytes.data)
            continue;
        g_autofree char *other = string.data ? NULL : quote_json(it.value); /* a link, say */
        string = other ? span_of(other) : string;
        g_string_append(text, texts++ ? "\\n" : "");
        g_string_append_len(text, string.data + 1, (gssize)string.size - 2);
    }
    if (text->len == 1 && span_is_given(field[STRUCTURED]))
        return quote_json(field[STRUCTURED]);
    if (blocks == 1 && bytes.data)
        return span_dup(bytes);
    return g_string_free(g_string_append_c(g_steal_pointer(&text), '"'), FALSE);
}

char *content_text(Span result) {
    g_autofree char *written = content_written_text(result);
    char *text = span_string(span_of(written));
    size_t bom = text_bom_size(text);
    return bom ? memmove(text, text + bom, strlen(text + bom) + 1) : text;
}

bool line_next(Line *line) {
    if (!*line->next)
        return false;
    line->start = line->next;
    const char *end = line->start + strcspn(line->start, "\n");
    line->next = end + (*end == '\n');
    line->size = end - line->start - (*end && end > line->start && end[-1] == '\r');
    line->number++;
    return true;
}

size_t lines_count(const char *start, const char *end) {
    size_t count = 0;
    for (const char *p = start; p < end && (p += strspn(p, " \t\r\n")) < end; p += strcspn(p, "\n"))
        count++;
    return count;
}

void data_clear(Data *self) {
    g_free(self->converted);
}
