#include "protocol/line_reader.h"

#include "base/text.h"

#include <string.h>

#define BLANKS " \t\r"

void line_reader_init(LineReader *self, size_t limit, FrameFunc on_message, void *user) {
    *self = (LineReader){.on_message = on_message, .user = user};
    frame_init(&self->line, limit);
    frame_init(&self->joined, limit);
}

void line_reader_clear(LineReader *self) {
    frame_clear(&self->line);
    frame_clear(&self->joined);
}

static const char *first_mark(const GString *line) {
    const char *start = line->str + text_bom_size(line->str);
    return start + strspn(start, BLANKS);
}

/* NUL for a blank line. */
static char last_mark(const GString *line) {
    size_t size = line->len;
    while (size && line->str[size - 1] && strchr(BLANKS, line->str[size - 1]))
        size--;
    return size ? line->str[size - 1] : '\0';
}

/* A line that ends in a brace is taken as whole without a look, which keeps this off the usual path. */
static bool may_open_value(const GString *line) {
    const char *start = first_mark(line);
    if (*start != '{' && *start != '[')
        return false;
    char next = start[1 + strspn(start + 1, BLANKS)];
    return (!next || next == (*start == '{' ? '"' : '{')) && last_mark(line) != '}';
}

/* What was joined so far may be a log line that was cut short, which must not swallow the next reply. */
static bool begins_another(const LineReader *self) {
    const GString *line = self->line.text;
    if (self->line.too_large || *line->str != '{')
        return self->line.too_large;
    bool value_is_due = !self->nesting.in_string && strchr("[,:", self->last);
    return !value_is_due || (self->first == '{' && strstr(line->str, "\"jsonrpc\""));
}

static void deliver_joined(LineReader *self) {
    self->on_message(&self->joined, self->user);
    frame_reset(&self->joined);
    self->nesting = (IdScanner){0};
}

static void join_line(LineReader *self) {
    const GString *line = self->line.text;
    if (self->nesting.depth)
        frame_append(&self->joined, "\n", 1);
    else
        self->first = *first_mark(line);
    frame_append(&self->joined, line->str, line->len);
    id_scanner_feed(&self->nesting, line->str, line->len);
    if (last_mark(line))
        self->last = last_mark(line);
    if (!self->nesting.depth)
        deliver_joined(self);
}

static void end_line(LineReader *self) {
    Frame *line = &self->line;
    if (self->nesting.depth && begins_another(self))
        deliver_joined(self);
    if (self->nesting.depth || may_open_value(line->text))
        join_line(self);
    else if (line->too_large || strspn(line->text->str, BLANKS) < line->text->len)
        self->on_message(line, self->user);
    frame_reset(line);
}

void line_reader_feed(LineReader *self, const char *data, size_t size) {
    const char *end = data + size;
    for (const char *newline; (newline = memchr(data, '\n', end - data)); data = newline + 1) {
        frame_append(&self->line, data, newline - data);
        end_line(self);
    }
    frame_append(&self->line, data, end - data);
}

void line_reader_flush(LineReader *self) {
    const GString *line = self->line.text;
    IdScanner nesting = self->nesting;
    id_scanner_feed(&nesting, line->str, line->len);
    if (!nesting.depth && last_mark(line) == '}')
        end_line(self);
    /* A line that is still coming is waited for however long it takes, as any client would. */
    if (self->nesting.depth && !self->line.text->len)
        deliver_joined(self);
}
