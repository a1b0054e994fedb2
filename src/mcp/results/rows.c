#include "mcp/results/rows.h"

#include "base/text.h"

#include <sqlite3.h>
#include <string.h>

enum { MAX_DEPTH = 5, MAX_NAME_CHARS = 64 };

typedef struct {
    Span array, parent;
    char *path;
} Found;

static bool is_word(const char *text) {
    const char *p = text;
    while (g_ascii_isalnum(*p) || *p == '_')
        p++;
    return !*p && *text && !g_ascii_isdigit(*text);
}

/* Finds the largest array. One that holds a single item may only be a wrapper, as in [{"results": [...]}]. */
static void search(Found *best, Span value, Span parent, const char *path, int depth) {
    SpanIter it = span_iter(value);
    if (depth > MAX_DEPTH || value.size <= best->array.size || !span_next(&it))
        return;
    if (it.in_object) {
        do {
            if (span_type(it.value) < SPAN_ARRAY)
                continue;
            g_autofree char *key = span_string(it.key);
            g_autofree char *inner = g_strdup_printf(is_word(key) ? "%s.%s" : "%s.\"%s\"", path, key);
            search(best, it.value, value, inner, depth + 1);
        } while (span_next(&it));
        return;
    }
    Span only = it.value;
    if (!span_next(&it) && span_type(only) == SPAN_OBJECT) {
        g_autofree char *inner = g_strconcat(path, "[0]", NULL);
        search(best, only, value, inner, depth + 1);
        SpanIter items = span_iter(best->array);
        if (best->array.size * 2 > value.size && span_next(&items) && span_type(items.value) >= SPAN_ARRAY)
            return;
    }
    g_free(best->path);
    *best = (Found){value, parent, g_strdup(path)};
}

static bool is_taken(const Rows *self, const char *name) {
    for (size_t i = 0; i < self->width; i++)
        if (g_ascii_strcasecmp(self->columns[i].name, name) == 0)
            return true;
    return false;
}

static void add_column(Rows *self, const char *wanted, Span key) {
    g_assert(self->width < MAX_COLUMNS);
    g_autofree char *base = text_is_blank(wanted) ? g_strdup_printf("c%zu", self->width + 1)
                                                  : text_flatten(wanted, MAX_NAME_CHARS);
    char *name = g_strdup(base);
    for (int n = 2; is_taken(self, name); n++) {
        g_free(name);
        name = g_strdup_printf("%s_%d", base, n);
    }
    self->columns[self->width++] = (Column){.name = name, .key = key};
}

/* Rows that are arrays often have their names beside them, as strings or as objects with a `name`. */
static void add_named_columns(Rows *self, Span parent) {
    Span lists[5];
    span_pick(parent, NAMES("columns", "fields", "headers", "column_names", "columnNames"), lists);
    for (size_t i = 0; i < G_N_ELEMENTS(lists) && !self->width; i++) {
        if (span_type(lists[i]) != SPAN_ARRAY || lists[i].data == self->array.data)
            continue;
        for (SpanIter it = span_iter(lists[i]); self->width < MAX_COLUMNS && span_next(&it);) {
            Span inner = span_get(it.value, "name");
            g_autofree char *name = span_string(inner.data ? inner : it.value);
            add_column(self, name, (Span){0});
        }
    }
}

/* The column of the cell at `position`, or `width` if it has none. Most rows repeat the first one's keys. */
static size_t column_of(const Rows *self, Span key, size_t position) {
    if (!key.data)
        return MIN(position, self->width);
    Span expected = position < self->width ? self->columns[position].key : (Span){0};
    if (expected.data && expected.size == key.size && memcmp(expected.data, key.data, key.size) == 0)
        return position;
    g_autofree char *text = span_string(key);
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(self->numbers, text));
    return number ? number - 1 : self->width;
}

static void note_cell(Rows *self, Span key, size_t position, Span value) {
    size_t index = column_of(self, key, position);
    if (index == MAX_COLUMNS) {
        self->too_wide = true;
        return;
    }
    if (index == self->width) {
        char *text = span_string(key);
        add_column(self, text, key);
        if (text)
            g_hash_table_insert(self->numbers, text, GSIZE_TO_POINTER(self->width));
    }
    self->columns[index].types |= 1U << span_type(value);
    self->columns[index].longest = MAX(self->columns[index].longest, value.size);
}

Rows *rows_find(Span json) {
    Found found = {0};
    search(&found, json, (Span){0}, "$", 0);
    if (!found.array.data)
        return NULL;
    Rows *self = g_new0(Rows, 1);
    self->array = found.array;
    self->path = found.path;
    self->numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    unsigned types = 0;
    for (SpanIter it = span_iter(self->array); span_next(&it); self->count++)
        types |= span_is_given(it.value) << span_type(it.value);
    self->kind = types == 1U << SPAN_OBJECT  ? SPAN_OBJECT
                 : types == 1U << SPAN_ARRAY ? SPAN_ARRAY
                                             : SPAN_ABSENT;
    if (self->kind == SPAN_ARRAY)
        add_named_columns(self, found.parent);
    if (!self->kind)
        add_column(self, "value", (Span){0});
    for (SpanIter row = span_iter(self->array); span_next(&row);) {
        size_t position = 0;
        for (SpanIter it = span_iter(row.value); self->kind && span_next(&it);)
            note_cell(self, it.key, position++, it.value);
        if (!self->kind)
            note_cell(self, (Span){0}, 0, row.value);
    }
    if (!self->width) /* every row is empty */
        g_clear_pointer(&self, rows_free);
    return self;
}

void rows_free(Rows *self) {
    for (size_t i = 0; i < self->width; i++)
        g_free(self->columns[i].name);
    g_hash_table_unref(self->numbers);
    g_free(self->path);
    g_free(self);
}

void rows_read(const Rows *self, Span row, Span *cells) {
    memset(cells, 0, self->width * sizeof *cells);
    if (!self->kind)
        cells[0] = row;
    size_t position = 0;
    for (SpanIter it = span_iter(row); self->kind && span_next(&it);) {
        size_t index = column_of(self, it.key, position++);
        if (index < self->width)
            cells[index] = it.value;
    }
}

void rows_write_name(GString *out, const Column *column) {
    const char *name = column->name;
    bool plain = is_word(name) && !sqlite3_keyword_check(name, (int)strlen(name));
    char *quoted = sqlite3_mprintf(plain ? "%s" : "\"%w\"", name);
    g_string_append(out, quoted);
    sqlite3_free(quoted);
}
