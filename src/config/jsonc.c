#include "config/jsonc.h"

#include "base/bounds.h"
#include "base/text.h"
#include "config/formats/toml.h"
#include "config/formats/yaml.h"

#include <glib/gstdio.h>
#include <string.h>

struct Document {
    char *name;
    GString *text;
    Span root;
    GError *error;
    /* Where the last error was, so that a file of many does not count its lines again for each. */
    size_t counted_to;
    int line_breaks;
};

static void blank(char *from, const char *to) {
    for (; from < to; from++)
        if (*from != '\n')
            *from = ' ';
}

static char *skip_string(char *p) {
    for (p++; *p && *p != '"'; p++)
        p += *p == '\\' && p[1];
    return *p ? p + 1 : p;
}

static void blank_extensions(Document *self) {
    char *p = self->text->str;
    blank(p, p + text_bom_size(p));
    char *last = NULL; /* the start of the latest token */
    while (*p) {
        if (p[0] == '/' && p[1] == '/') {
            blank(p, p + strcspn(p, "\r\n"));
        } else if (p[0] == '/' && p[1] == '*') {
            const char *close = strstr(p + 2, "*/");
            if (!close)
                break;
            blank(p, close + 2);
        } else if (g_ascii_isspace(*p)) {
            p++;
        } else {
            if ((*p == '}' || *p == ']') && last && *last == ',')
                *last = ' ';
            last = p;
            p = *p == '"' ? skip_string(p) : p + 1;
        }
    }
}

static void parse(Document *self) {
    const char *invalid = NULL;
    if (!g_utf8_validate_len(self->text->str, self->text->len, &invalid)) {
        document_fail(self, (Span){invalid, 0}, "this is not UTF-8 text; save the file as UTF-8");
        return;
    }
    blank_extensions(self);
    if (text_is_blank(self->text->str))
        g_string_append(self->text, "{}");
    SpanFault fault = span_scan(self->text->str, self->text->len, &self->root);
    if (fault.cause)
        document_fail(self, (Span){fault.place, 0}, "%s", fault.cause);
    else if (span_type(self->root) != SPAN_OBJECT)
        document_fail(self, self->root, "expected a JSON object");
}

DocumentFormat document_format(const char *name) {
    if (name && g_str_has_suffix(name, ".toml"))
        return FORMAT_TOML;
    return name && (g_str_has_suffix(name, ".yaml") || g_str_has_suffix(name, ".yml")) ? FORMAT_YAML
                                                                                       : FORMAT_JSON;
}

static GString *as_json(const char *name, const char *text, size_t size, GError **error) {
    DocumentFormat format = document_format(name);
    if (format == FORMAT_JSON)
        return g_string_new_len(text, (gssize)size);
    int line = 0;
    GString *json = (format == FORMAT_TOML ? toml_to_json : yaml_to_json)(text, size, &line, error);
    if (!json)
        g_prefix_error(error, "%s:%d: ", name, line);
    return json;
}

Document *document_parse(const char *name, const char *text, size_t size, GError **error) {
    GString *json = as_json(name, text, size, error);
    if (!json)
        return NULL;
    g_autoptr(Document) self = g_new0(Document, 1);
    self->name = g_strdup(name);
    self->text = json;
    parse(self);
    return document_check(self, error) ? g_steal_pointer(&self) : NULL;
}

Document *document_read(const char *path, GError **error) {
    GStatBuf status;
    if (g_stat(path, &status) == 0 && status.st_size > MAX_MESSAGE_BYTES) {
        fail(error, SB_ERROR_LIMIT, "%s: larger than the limit of %d MB", path, MAX_MESSAGE_BYTES >> 20);
        return NULL;
    }
    g_autofree char *text = NULL;
    size_t size = 0;
    return g_file_get_contents(path, &text, &size, error) ? document_parse(path, text, size, error) : NULL;
}

void document_free(Document *self) {
    g_free(self->name);
    g_string_free(self->text, TRUE);
    g_clear_error(&self->error);
    g_free(self);
}

Span document_root(const Document *self) {
    return self->root;
}

size_t document_offset(const Document *self, Span value) {
    return value.data ? (size_t)(value.data - self->text->str) : 0;
}

void document_fail(Document *self, Span place, const char *format, ...) {
    if (self->error)
        return;
    va_list args;
    va_start(args, format);
    self->error = g_error_new_valist(SB_ERROR, SB_ERROR_INVALID, format, args);
    va_end(args);
    size_t offset = document_offset(self, place);
    if (offset < self->counted_to)
        self->counted_to = self->line_breaks = 0;
    for (const char *p = self->text->str + self->counted_to; self->counted_to < offset;
         p++, self->counted_to++)
        self->line_breaks += *p == '\n' || (*p == '\r' && p[1] != '\n');
    if (self->name)
        g_prefix_error(&self->error, "%s:%d: ", self->name, self->line_breaks + 1);
}

GError *document_take_error(Document *self) {
    return g_steal_pointer(&self->error);
}

bool document_check(const Document *self, GError **error) {
    if (self->error)
        g_propagate_error(error, g_error_copy(self->error));
    return !self->error;
}

Span document_member(Document *self, Span object, const char *key) {
    Span found = {0};
    for (SpanIter it = span_iter(object); span_next(&it);) {
        if (!span_is_string(it.key, key))
            continue;
        if (found.data)
            document_fail(self, it.key, "\"%s\" appears twice", key);
        found = it.value;
    }
    return span_type(found) == SPAN_NULL ? (Span){0} : found;
}

Span document_typed(Document *self, Span object, const char *key, SpanType type) {
    static const char *const names[] = {
        [SPAN_BOOL] = "true or false", [SPAN_NUMBER] = "a number",  [SPAN_STRING] = "a string",
        [SPAN_ARRAY] = "a list",       [SPAN_OBJECT] = "an object",
    };
    Span value = document_member(self, object, key);
    if (!value.data || span_type(value) == type)
        return value;
    document_fail(self, value, "\"%s\" must be %s", key, names[type]);
    return (Span){0};
}

char *document_string(Document *self, Span object, const char *key) {
    return span_string(document_typed(self, object, key, SPAN_STRING));
}

char *document_scalar(Document *self, Span value, const char *what) {
    SpanType type = span_type(value);
    if (type == SPAN_NUMBER || type == SPAN_BOOL)
        return span_dup(value);
    if (type == SPAN_STRING)
        return span_string(value);
    document_fail(self, value, "each value in \"%s\" must be a string", what);
    return g_strdup("");
}

GStrv document_list(Document *self, Span object, const char *key) {
    Span list = document_typed(self, object, key, SPAN_ARRAY);
    if (!list.data)
        return NULL;
    GPtrArray *items = g_ptr_array_new();
    for (SpanIter it = span_iter(list); span_next(&it);)
        g_ptr_array_add(items, document_scalar(self, it.value, key));
    return list_finish(items);
}

bool document_flag(Document *self, Span object, const char *key, bool fallback) {
    Span value = document_typed(self, object, key, SPAN_BOOL);
    return value.data ? span_is_true(value) : fallback;
}

double document_number(Document *self, Span object, const char *key, double fallback, double min,
                       double max) {
    Span value = document_typed(self, object, key, SPAN_NUMBER);
    double number = span_number(value, fallback);
    if (!value.data || (number >= min && number <= max))
        return number;
    document_fail(self, value, "\"%s\" must be from %.10g to %.10g", key, min, max);
    return fallback;
}

static int index_of(Span value, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (span_is_string(value, names[i]))
            return i;
    return -1;
}

int document_choice(Document *self, Span object, const char *key, const char *const *choices, int fallback) {
    Span value = document_member(self, object, key);
    int index = index_of(value, choices);
    if (value.data && index < 0) {
        g_autofree char *valid = g_strjoinv(", ", (char **)choices);
        document_fail(self, value, "\"%s\" must be one of: %s", key, valid);
    }
    return index < 0 ? fallback : index;
}

Span document_map(Document *self, Span object, const char *key) {
    Span map = document_typed(self, object, key, SPAN_OBJECT);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (SpanIter it = span_iter(map); span_next(&it);)
        if (!g_hash_table_add(seen, span_string(it.key)))
            document_fail(self, it.key, "%.*s appears twice in \"%s\"", SPAN_ARG(it.key), key);
    return map;
}

void document_only(Document *self, Span object, const char *const *known) {
    for (SpanIter it = span_iter(object); it.in_object && span_next(&it);) {
        if (index_of(it.key, known) >= 0)
            continue;
        g_autofree char *valid = g_strjoinv(", ", (char **)known);
        document_fail(self, it.key, "unknown setting %.*s; the known ones here are: %s", SPAN_ARG(it.key),
                      valid);
    }
}

Span document_section(Document *self, Span object, const char *key, const char *const *known) {
    Span section = document_typed(self, object, key, SPAN_OBJECT);
    document_only(self, section, known);
    return section;
}
