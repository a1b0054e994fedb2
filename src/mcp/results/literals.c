#include "mcp/results/literals.h"

#include "base/bounds.h"
#include "base/json/writer.h"

#include <string.h>

#define BLANKS " \t\r\n"
#define MAX_DEPTH (MAX_JSON_DEPTH - 1) /* one more array may go around the values */

/* `p` only moves forward, also in a value that proves to be none, so that any text is read in linear time. */
typedef struct {
    const char *p;
    GString *out;
    bool python;
} Reader;

static bool read_value(Reader *self, int depth);

static bool take(Reader *self, char c) {
    self->p += strspn(self->p, BLANKS);
    bool found = *self->p == c;
    self->p += found;
    return found;
}

/* `p` is past the backslash. */
static bool read_escape(Reader *self) {
    char letter = *self->p;
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (!letter || (!digits && !strchr("\"'\\/bfnrt", letter)))
        return false;
    self->p++;
    gunichar c = 0;
    for (size_t i = 0; i < digits; i++, self->p++) {
        if (!g_ascii_isxdigit(*self->p))
            return false;
        c = c * 16 + g_ascii_xdigit_value(*self->p);
    }
    if (!digits)
        g_string_append_c(letter == '\'' ? self->out : g_string_append_c(self->out, '\\'), letter);
    else if (c <= 0xFFFF)
        g_string_append_printf(self->out, "\\u%04x", c);
    else
        g_string_append_unichar(self->out, g_unichar_validate(c) ? c : 0xFFFD);
    return true;
}

static bool read_string(Reader *self) {
    char quote = *self->p++;
    self->python |= quote == '\'';
    g_string_append_c(self->out, '"');
    while (*self->p != quote) {
        if ((unsigned char)*self->p < ' ')
            return false;
        char c = *self->p++;
        if (c == '"')
            g_string_append(self->out, "\\\"");
        else if (c != '\\')
            g_string_append_c(self->out, c);
        else if (!read_escape(self))
            return false;
    }
    self->p++;
    g_string_append_c(self->out, '"');
    return true;
}

static bool is_number(const char *text, size_t size) {
    Span value = {0};
    return !span_scan(text, size, &value).cause && span_type(value) == SPAN_NUMBER;
}

/* Python's keys may be numbers, and JSON's may not. */
static bool read_key(Reader *self, int depth) {
    size_t start = self->out->len;
    if (!read_value(self, depth) || strchr("[{", self->out->str[start]))
        return false;
    if (self->out->str[start] != '"')
        g_string_append_c(g_string_insert_c(self->out, (gssize)start, '"'), '"');
    g_string_append_c(self->out, ':');
    return take(self, ':');
}

static bool read_items(Reader *self, char close, int depth) {
    g_string_append_c(self->out, close == '}' ? '{' : '[');
    for (bool first = true; !take(self, close); first = false) {
        if (!first && !take(self, ','))
            return false;
        if (!first && take(self, close))
            break;
        g_string_append(self->out, first ? "" : ",");
        if ((close == '}' && !read_key(self, depth + 1)) || !read_value(self, depth + 1))
            return false;
    }
    g_string_append_c(self->out, close == '}' ? '}' : ']');
    return true;
}

/* As ISO 8601, which SQLite's functions read. False if `call` has more than numbers, such as a time zone. */
static bool write_date(GString *out, const char *call) {
    bool timed = g_str_has_prefix(call, "datetime.datetime(");
    const char *p = strchr(call, '(');
    if ((!timed && !g_str_has_prefix(call, "datetime.date(")) ||
        !g_str_equal(p + strspn(p, "(0123456789, "), ")"))
        return false;
    int part[7] = {0};
    for (size_t i = 0; p && i < G_N_ELEMENTS(part); i++, p = strchr(p + 1, ','))
        part[i] = (int)g_ascii_strtoll(p + 1, NULL, 10);
    g_string_append_printf(out, "\"%04d-%02d-%02d", part[0], part[1], part[2]);
    if (timed)
        g_string_append_printf(out, " %02d:%02d:%02d", part[3], part[4], part[5]);
    if (part[6])
        g_string_append_printf(out, ".%06d", part[6]);
    g_string_append_c(out, '"');
    return true;
}

/* What database drivers put in rows: Decimal('1.50'), a date, or any other object, which stays as written. */
static bool read_call(Reader *self, const char *name) {
    for (int open = 0; *self->p != ')' || --open > 0;) {
        if ((unsigned char)*self->p < ' ')
            return false;
        open += *self->p == '(';
        size_t size = self->out->len;
        if (!strchr("'\"", *self->p))
            self->p++;
        else if (!read_string(self))
            return false;
        g_string_truncate(self->out, size);
    }
    self->p++;
    g_autofree char *call = g_strndup(name, self->p - name);
    const char *digits = g_str_has_prefix(call, "Decimal('") ? call + strlen("Decimal('") : "";
    if (is_number(digits, strcspn(digits, "'"))) {
        g_string_append_len(self->out, digits, (gssize)strcspn(digits, "'"));
    } else if (!write_date(self->out, call)) {
        write_string(self->out, NULL, call);
    }
    self->python = true;
    return true;
}

static bool read_word(Reader *self) {
    static const char *const words[][2] = {
        {"true", "true"},   {"false", "false"}, {"null", "null"},      {"True", "true"},
        {"False", "false"}, {"None", "null"},   {"nan", "null"},       {"NaN", "null"},
        {"inf", "9e999"},   {"-inf", "-9e999"}, {"Infinity", "9e999"}, {"-Infinity", "-9e999"}};
    const char *word = self->p;
    while (g_ascii_isalnum(*self->p) || (*self->p && strchr("_.+-", *self->p)))
        self->p++;
    size_t size = self->p - word;
    if (size == 1 && strchr("bu", *word) && *self->p && strchr("'\"", *self->p))
        return read_string(self);
    if (g_ascii_isalpha(*word) && *self->p == '(')
        return read_call(self, word);
    if (is_number(word, size))
        return g_string_append_len(self->out, word, (gssize)size);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (strlen(words[i][0]) == size && memcmp(word, words[i][0], size) == 0)
            return g_string_append(self->out, words[i][1]);
    return false;
}

static bool read_value(Reader *self, int depth) {
    for (const char *pair = "[](){}"; *pair; pair += 2)
        if (take(self, pair[0]))
            return depth < MAX_DEPTH && read_items(self, pair[1], depth);
    return *self->p == '"' || *self->p == '\'' ? read_string(self) : read_word(self);
}

/* Where a value may start in this line: at its start or, for the first, after words such as "Results: ". */
static const char *find_start(const char *line, bool first) {
    const char *start = line + (first ? strcspn(line, "[{\n") : strspn(line, " \t"));
    const char *before = start;
    while (before > line && g_ascii_isspace(before[-1]))
        before--;
    return (*start == '[' || *start == '{') && (before == line || before[-1] == ':') ? start : NULL;
}

bool literals_read(const char *text, Data *data) {
    g_autoptr(GString) out = g_string_new(NULL);
    Reader reader = {text, out, false};
    size_t count = 0;
    size_t covered = 0;
    size_t lines_left = 0;
    bool python = false;
    while (*reader.p) {
        const char *line = reader.p;
        const char *start = find_start(line, !count);
        size_t size = out->len;
        g_string_append(out, count ? "," : "");
        reader = (Reader){start ? start : line, out, false};
        bool read = start && read_value(&reader, 0) && strchr("\n", reader.p[strspn(reader.p, " \t\r")]);
        reader.p += strcspn(reader.p, "\n");
        reader.p += *reader.p == '\n';
        if (read) {
            count++;
            covered += reader.p - start;
            python |= reader.python;
        } else {
            g_string_truncate(out, size);
            lines_left += lines_count(line, reader.p);
        }
    }
    if (!count || covered * 2 < (size_t)(reader.p - text))
        return false;
    if (count > 1)
        g_string_append_c(g_string_prepend_c(out, '['), ']');
    char *json = g_string_free(g_steal_pointer(&out), FALSE);
    *data = (Data){span_of(json),
                   python      ? "Python literals"
                   : count > 1 ? "JSON values, as one array"
                               : "JSON",
                   lines_left, json};
    return true;
}
