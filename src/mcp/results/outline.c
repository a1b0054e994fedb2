#include "mcp/results/outline.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "mcp/results/data.h"
#include "mcp/results/kept.h"
#include "mcp/results/rows.h"

#include <string.h>

#define MAX_LISTED_BLOCKS 6

typedef struct {
    size_t names, samples, sample_chars;
} Detail;

/* Tried in turn until one fits. */
static const Detail details[] = {{60, 3, 200}, {20, 2, 120}, {8, 1, 60}};

typedef struct {
    Span result;
    const char *handle, *text;
    size_t lines;
    Data data;
    Rows *rows; /* or NULL */
} Subject;

static const char *type_name(SpanType type) {
    static const char *const names[] = {
        [SPAN_ABSENT] = "null", [SPAN_NULL] = "null",   [SPAN_BOOL] = "0/1",     [SPAN_NUMBER] = "number",
        [SPAN_STRING] = "text", [SPAN_ARRAY] = "array", [SPAN_OBJECT] = "object"};
    return names[type];
}

/* On one line. Only the start of `text` is read, however long it is. */
static void append_cut(GString *out, Span text, size_t max_chars) {
    size_t size = MIN(text.size, 8 * max_chars);
    const char *valid = NULL;
    g_utf8_validate_len(text.data, size, &valid);
    g_autofree char *start = g_strndup(text.data, valid - text.data);
    g_autofree char *flat = text_flatten(start, size);
    g_autofree char *cut = text_cut(flat, max_chars);
    g_string_append_printf(out, "%s%s", cut, size < text.size || strlen(cut) < strlen(flat) ? "…" : "");
}

static void describe_rows(GString *out, const Rows *rows, Detail detail) {
    g_string_append(out, "rows(");
    for (size_t i = 0; i < MIN(rows->width, detail.names); i++) {
        rows_write_name(g_string_append(out, i ? ", " : ""), &rows->columns[i]);
        const char *separator = " ";
        for (SpanType type = SPAN_BOOL; type <= SPAN_OBJECT; type++) {
            if (rows->columns[i].types & 1U << type) {
                g_string_append_printf(out, "%s%s", separator, type_name(type));
                separator = "|";
            }
        }
    }
    if (rows->width > detail.names)
        g_string_append_printf(out, ", and %zu more", rows->width - detail.names);
    g_string_append_printf(out, "): %zu rows%s, from ", rows->count,
                           rows->too_wide ? " with further keys" : "");
    append_cut(out, span_of(rows->path), 100);
    g_string_append(out, " in ");
}

static void describe_json(GString *out, const Data *data, Detail detail) {
    g_string_append_printf(out, "result(json): one %s, read from %s", type_name(span_type(data->json)),
                           data->source);
    if (data->lines_left)
        g_string_append_printf(out, " but for %zu line%s", data->lines_left,
                               data->lines_left == 1 ? "" : "s");
    size_t count = 0;
    for (SpanIter it = span_iter(data->json); it.in_object && count <= detail.names && span_next(&it);
         count++) {
        g_string_append(out, count ? ", " : ", with ");
        if (count == detail.names) {
            g_string_append(out, "…");
            break;
        }
        append_cut(out, (Span){it.key.data + 1, it.key.size - 2}, 60);
        g_string_append(out, ": ");
        if (span_type(it.value) >= SPAN_ARRAY)
            g_string_append(out, type_name(span_type(it.value)));
        else
            append_cut(out, it.value, 40);
    }
}

static void describe_blocks(GString *out, Span result) {
    g_autoptr(GString) list = g_string_new(NULL);
    size_t count = 0;
    bool bytes = false;
    for (SpanIter it = span_iter(span_get(result, "content")); span_next(&it);) {
        bool base64 = block_bytes(it.value).data;
        bytes |= base64;
        if (++count > MAX_LISTED_BLOCKS)
            continue;
        g_autofree char *type = span_string(span_get(it.value, "type"));
        g_string_append_printf(list, "%s%zu ", count > 1 ? ", " : "", count);
        append_cut(list, span_of(type ? type : "unknown"), 20);
        g_string_append_printf(list, " (%zu bytes%s)", it.value.size, base64 ? ", base64" : "");
    }
    if (count > 1 || bytes)
        g_string_append_printf(out, "; blocks(n, type, text): %s", list->str);
    if (count > MAX_LISTED_BLOCKS)
        g_string_append_printf(out, " and %zu more", count - MAX_LISTED_BLOCKS);
}

/* A plain text that its SDK also put in structuredContent is still best seen as lines. */
static bool has_data(const Subject *self) {
    SpanIter it = span_iter(self->data.json);
    bool wrapper = span_next(&it) && span_type(it.value) == SPAN_STRING &&
                   it.value.size >= strlen(self->text) && !span_next(&it);
    return self->data.json.data && !wrapper;
}

static char *describe_tables(const Subject *self, Detail detail) {
    GString *out = g_string_new(NULL);
    if (self->rows)
        describe_rows(out, self->rows, detail);
    if (has_data(self)) {
        describe_json(out, &self->data, detail);
        g_string_append(out, "; ");
    }
    g_string_append(out, "lines(n, text)");
    describe_blocks(out, self->result);
    return g_string_free(out, FALSE);
}

static GStrv take_samples(const Subject *self, Detail detail) {
    GPtrArray *samples = g_ptr_array_new();
    SpanIter row = span_iter(self->rows ? self->rows->array : (Span){0});
    for (Line line = {.next = self->text}; samples->len < detail.samples;) {
        if (self->rows ? !span_next(&row) : !line_next(&line))
            break;
        if (!self->rows && !line.size)
            continue;
        GString *sample = g_string_new(NULL);
        if (self->rows) {
            append_cut(sample, row.value, detail.sample_chars);
        } else if (has_data(self)) {
            append_cut(sample, self->data.json, detail.samples * detail.sample_chars);
            detail.samples = 1;
        } else {
            g_string_printf(sample, "%zu:", line.number);
            append_cut(sample, (Span){line.start, line.size}, detail.sample_chars);
        }
        g_ptr_array_add(samples, g_string_free(sample, FALSE));
    }
    return list_finish(samples);
}

/* Counts by the column with the shortest texts, which is the likeliest to be a category. */
static char *write_example_sql(const Subject *self) {
    if (!self->rows)
        return has_data(self) ? g_strdup("SELECT fullkey, atom FROM result, json_tree(result.json) LIMIT 20")
                              : NULL;
    const Column *best = NULL;
    for (const Column *column = self->rows->columns; column < self->rows->columns + self->rows->width;
         column++)
        if (column->types & 1U << SPAN_STRING && (!best || column->longest < best->longest))
            best = column;
    GString *sql = g_string_new("SELECT ");
    rows_write_name(sql, best ? best : self->rows->columns);
    return g_string_free(g_string_append(sql, ", count(*) FROM rows GROUP BY 1 ORDER BY 2 DESC LIMIT 10"),
                         FALSE);
}

static char *write_example(const char *handle, const char *sql) {
    GString *call = g_string_new("{\"tool_id\":\"" QUERY_TOOL_ID "\",\"args\":{");
    write_string(call, "handle", handle);
    write_string(call, sql ? "sql" : "grep", sql ? sql : "(?i)error|fail");
    return g_string_free(g_string_append(call, "}}"), FALSE);
}

static Outline start_outline(const Subject *self, const char *text) {
    Outline outline = {g_string_new("{\"type\":\"text\""), g_string_new("{")};
    write_string(outline.block, "text", text);
    write_object_end(outline.block);
    write_string(outline.structured, "handle", self->handle);
    write_int(outline.structured, "bytes", (gint64)strlen(self->text));
    write_int(outline.structured, "lines", (gint64)self->lines);
    return outline;
}

static Outline write_full(const Subject *self, Detail detail) {
    g_autofree char *tables = describe_tables(self, detail);
    g_auto(GStrv) samples = take_samples(self, detail);
    g_autofree char *listed = g_strjoinv("\n", samples);
    g_autofree char *sql = write_example_sql(self);
    g_autofree char *example = write_example(self->handle, sql);
    g_autofree char *usage = g_strdup_printf(
        "Query by invoke_read, with `grep` (a regex; `context` adds lines) or `sql` (one SQLite SELECT). In "
        "any "
        "tool's args, {\"$result\":\"%s\"} stands for the whole text, or with `sql` for one value.",
        self->handle);
    g_autofree char *text = g_strdup_printf(
        "Kept for an hour as %s: %zu bytes in %zu line%s.\nTables: %s.\nIt starts:\n%s\n%s\nExample: %s",
        self->handle, strlen(self->text), self->lines, self->lines == 1 ? "" : "s", tables, listed, usage,
        example);
    Outline outline = start_outline(self, text);
    write_string(outline.structured, "tables", tables);
    write_list(outline.structured, "sample", samples);
    write_string(outline.structured, "usage", usage);
    write_span(outline.structured, "example", span_of(example));
    return outline;
}

static Outline write_brief(const Subject *self) {
    g_autofree char *text = g_strdup_printf(
        "Kept: %zu bytes. For its outline, call invoke_read with {\"tool_id\":\"" QUERY_TOOL_ID
        "\",\"args\":{\"handle\":\"%s\"}}, and add `grep` or `sql` to search it.",
        strlen(self->text), self->handle);
    return start_outline(self, text);
}

Outline outline_make(Span result, const char *handle, size_t max_bytes) {
    g_autofree char *text = content_text(result);
    g_auto(Data) data = data_of(result, text);
    g_autoptr(Rows) rows = rows_find(data.json);
    Line line = {.next = text};
    while (line_next(&line))
        continue;
    Subject subject = {result, handle, text, line.number, data, rows};
    for (size_t i = 0; i < G_N_ELEMENTS(details); i++) {
        Outline outline = write_full(&subject, details[i]);
        if (outline.block->len + outline.structured->len <= max_bytes)
            return outline;
        outline_clear(&outline);
    }
    return write_brief(&subject);
}

void outline_clear(Outline *self) {
    g_string_free(self->block, TRUE);
    g_string_free(self->structured, TRUE);
}
