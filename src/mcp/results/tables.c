#include "mcp/results/tables.h"

#include "base/json/writer.h"
#include "base/text.h"

#include <string.h>

enum { MAX_NAME_BYTES = 64, MAX_TABLES_TRIED = 20, ROWS_TO_A_MISFIT = 20 };

typedef struct {
    const char *p;
    char separator;
    bool drawn;
    GString *cells; /* of the row that was last read, each terminated */
    size_t count;
} Reader;

static const char *next_line(const char *p) {
    p += strcspn(p, "\n");
    return p + (*p == '\n');
}

/* As in |---|:--:| or +----+----+. */
static bool is_rule(const char *line) {
    size_t size = strspn(line, "|+-=: \t\r");
    return strchr("\n", line[size]) && memmem(line, size, "--", 2) && strcspn(line, "|+\n") < size;
}

static bool has_bar(const char *line) {
    return line[strcspn(line, "|\n")] == '|';
}

static void read_drawn_cell(Reader *self) {
    size_t start = self->cells->len;
    for (self->p += strspn(self->p, " \t"); !strchr("|\n", *self->p); self->p++) {
        self->p += self->p[0] == '\\' && self->p[1] == '|';
        g_string_append_c(self->cells, *self->p);
    }
    while (self->cells->len > start && g_ascii_isspace(self->cells->str[self->cells->len - 1]))
        g_string_truncate(self->cells, self->cells->len - 1);
}

static void read_separated_cell(Reader *self) {
    if (*self->p == '"') {
        for (self->p++; *self->p && (*self->p != '"' || *++self->p == '"'); self->p++)
            g_string_append_c(self->cells, *self->p);
    }
    for (; *self->p && *self->p != self->separator && *self->p != '\n'; self->p++)
        if (self->p[0] != '\r' || self->p[1] != '\n')
            g_string_append_c(self->cells, *self->p);
}

static bool read_row(Reader *self) {
    /* Only the first rule is sure to be one: under it, | -- | -- | is a row. */
    while (self->drawn ? *self->p == '+' && is_rule(self->p) : *self->p && strchr("\r\n", *self->p))
        self->p = next_line(self->p);
    if (!*self->p || (self->drawn && !has_bar(self->p)))
        return false;
    g_string_truncate(self->cells, 0);
    const char *first = self->p + strspn(self->p, " \t");
    /* psql indents its rows and has no outer bars, so there a first bar follows an empty cell. */
    bool framed = self->drawn && *first == '|' && self->separator == '|';
    self->p = framed ? first + 1 : self->p;
    for (self->count = 1;; self->count++, self->p++) {
        (self->drawn ? read_drawn_cell : read_separated_cell)(self);
        g_string_append_c(self->cells, '\0');
        if (strchr("\n", *self->p) || (framed && strchr("\n", self->p[1 + strspn(self->p + 1, " \t\r")])))
            break;
    }
    self->p = next_line(self->p);
    return true;
}

static const char *next_cell(const char *cell) {
    return cell + strlen(cell) + 1;
}

/* Not 007 or 1e5, which are more likely codes. */
static bool is_number(const char *cell) {
    Span value;
    size_t size = strspn(cell, "-0123456789.");
    return !cell[size] && !span_scan(cell, size, &value).cause;
}

static bool is_null(const char *cell) {
    return list_has((char **)NAMES("", "NULL", "null", "None"), cell);
}

/* The lines of a log may all have a comma too, but the first has a time in it, or a sentence. */
static bool is_header(const Reader *self) {
    const char *cell = self->cells->str;
    for (size_t i = 0; i < self->count; i++, cell = next_cell(cell))
        if (strlen(cell) > MAX_NAME_BYTES || strchr(cell, ':') || (!i && is_number(cell)))
            return false;
    return self->count > 1;
}

static void write_row(GString *out, const Reader *reader, const bool *textual) {
    write_array(out, NULL);
    const char *cell = reader->cells->str;
    for (size_t i = 0; i < reader->count; i++, cell = next_cell(cell)) {
        if (textual[i])
            write_string(out, NULL, cell);
        else
            write_span(out, NULL, span_of(is_null(cell) ? "null" : cell));
    }
    write_array_end(out);
}

/* Reads the table whose header is at `reader->p`, twice, since a column holds numbers only if all its cells
 * do. */
static bool read_table(Reader *reader, const char *text, size_t text_size, Data *data) {
    const char *start = reader->p;
    if (!read_row(reader) || (!reader->drawn && !is_header(reader)))
        return false;
    size_t columns = reader->count;
    g_autoptr(GString) out = g_string_new("{\"columns\":[");
    const char *cell = reader->cells->str;
    for (size_t i = 0; i < columns; i++, cell = next_cell(cell))
        write_string(out, NULL, cell + strspn(cell, " "));
    reader->p = reader->drawn ? next_line(reader->p) : reader->p;

    const char *body = reader->p;
    g_autofree bool *textual = g_new0(bool, columns);
    size_t rows = 0;
    size_t misfits = 0;
    while (read_row(reader)) {
        if (reader->count != columns) {
            if (++misfits > 1 + rows / ROWS_TO_A_MISFIT + (rows ? ROWS_TO_A_MISFIT : 0))
                return false;
            continue;
        }
        rows++;
        cell = reader->cells->str;
        for (size_t i = 0; i < columns; i++, cell = next_cell(cell))
            textual[i] = textual[i] || (!is_number(cell) && !is_null(cell));
    }
    const char *end = reader->p;
    if (rows < (reader->drawn ? 1 : 2) || misfits > 1 + rows / ROWS_TO_A_MISFIT ||
        (size_t)(end - start) * 2 < text_size)
        return false;

    g_string_append(out, "],\"rows\":[");
    for (reader->p = body; read_row(reader);)
        if (reader->count == columns)
            write_row(out, reader, textual);
    char *json = g_string_free(g_string_append(g_steal_pointer(&out), "]}"), FALSE);
    *data = (Data){span_of(json), reader->drawn ? "a table" : "CSV",
                   misfits + lines_count(text, start) + lines_count(end, text + text_size), json};
    return true;
}

bool tables_read(const char *text, Data *data) {
    size_t size = strlen(text);
    g_autoptr(GString) cells = g_string_new(NULL);
    int tried = 0;
    for (const char *line = text; *line && tried < MAX_TABLES_TRIED; line = next_line(line)) {
        if (!has_bar(line) || is_rule(line) || !is_rule(next_line(line)))
            continue;
        tried++;
        bool framed = line[strspn(line, " \t")] == '|';
        if (read_table(&(Reader){line, framed ? '|' : 0, true, cells, 0}, text, size, data))
            return true;
    }
    for (const char *separator = "\t,;|"; *separator; separator++)
        if (read_table(&(Reader){text, *separator, false, cells, 0}, text, size, data))
            return true;
    return false;
}
