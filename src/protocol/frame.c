#include "protocol/frame.h"

#include "base/text.h"

#include <string.h>

#define KEPT_BUFFER (256 << 10)

static void end_member(IdScanner *s) {
    s->member[s->member_size] = '\0';
    if (g_str_has_prefix(s->member, "\"id\":") && s->member_size < sizeof s->member - 1)
        g_strlcpy(s->id, s->member + strlen("\"id\":"), sizeof s->id);
    s->has_method |= g_str_has_prefix(s->member, "\"method\":");
    s->member_size = 0;
}

void id_scanner_feed(IdScanner *s, const char *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        char c = data[i];
        bool kept = s->depth == 1;
        if (s->in_string) {
            s->in_string = s->escaped || c != '"';
            s->escaped = !s->escaped && c == '\\';
        } else if (c == '"') {
            s->in_string = true;
        } else if (c == '{' || c == '[') {
            s->depth += s->depth < G_MAXINT;
        } else if (c == '}' || c == ']' || c == ',') {
            if (s->depth == 1)
                end_member(s);
            s->depth -= c != ',' && s->depth > 0;
            kept = false;
        } else {
            kept = kept && !g_ascii_isspace(c);
        }
        if (kept && s->member_size < sizeof s->member - 1)
            s->member[s->member_size++] = c;
    }
}

void frame_init(Frame *self, size_t limit) {
    *self = (Frame){.text = g_string_new(NULL), .limit = limit};
}

void frame_clear(Frame *self) {
    if (self->text)
        g_string_free(g_steal_pointer(&self->text), TRUE);
}

static void empty_text(Frame *self) {
    if (self->text->allocated_len > KEPT_BUFFER) {
        g_string_free(self->text, TRUE);
        self->text = g_string_new(NULL);
    }
    g_string_truncate(self->text, 0);
}

void frame_append(Frame *self, const char *data, size_t size) {
    if (!self->too_large && self->text->len + size > self->limit) {
        self->too_large = true;
        id_scanner_feed(&self->scanner, self->text->str, self->text->len);
        empty_text(self);
    }
    if (self->too_large)
        id_scanner_feed(&self->scanner, data, size);
    else
        g_string_append_len(self->text, data, (gssize)size);
}

void frame_reset(Frame *self) {
    empty_text(self);
    self->too_large = false;
    self->scanner = (IdScanner){0};
}

bool frame_parse(Frame *self, Span *value, Salvage *salvage, GError **error) {
    size_t bom = text_bom_size(self->text->str);
    if (self->too_large)
        fail(error, SB_ERROR_LIMIT, "the message is larger than the limit of %zu MB", self->limit >> 20);
    else if (span_parse(self->text->str + bom, self->text->len - bom, value, error))
        return true;
    id_scanner_feed(&self->scanner, self->text->str, self->text->len);
    *salvage = (Salvage){.is_request = self->scanner.has_method};
    Span id = {0};
    span_parse(self->scanner.id, strlen(self->scanner.id), &id, NULL);
    if (span_type(id) == SPAN_STRING || span_type(id) == SPAN_NUMBER)
        salvage->id = id;
    return false;
}

void frame_feed_lines(Frame *self, const char *data, size_t size, FrameFunc on_line, void *user) {
    const char *end = data + size;
    for (const char *newline; (newline = memchr(data, '\n', end - data)); data = newline + 1) {
        frame_append(self, data, newline - data);
        if (self->too_large || strspn(self->text->str, " \t\r") < self->text->len)
            on_line(self, user);
        frame_reset(self);
    }
    frame_append(self, data, end - data);
}
