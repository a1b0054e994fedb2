/* A Document has every value at its offset in the file, which is what these edits go by. */
#include "config/formats/splice_format.h"

#include "config/jsonc.h"

#include <string.h>

#define BLANKS " \t"
#define INLINE_LIST_BYTES 72

/* Offsets in the text. */
typedef struct {
    bool found;
    size_t start, end;   /* of the member, from its key */
    size_t previous_end; /* of the member before it; 0 if it is the first */
} Place;

static Place place_at(const Document *document, const SpanIter *it, size_t previous_end) {
    return (Place){true, document_offset(document, it->in_object ? it->key : it->value),
                   document_offset(document, it->value) + it->value.size, previous_end};
}

static Place place_in(const Document *document, Span parent, const char *key) {
    Place place = {0};
    for (SpanIter it = span_iter(parent); span_next(&it);) {
        place = place_at(document, &it, place.end);
        if (!key || span_is_string(it.in_object ? it.key : it.value, key))
            return place;
    }
    return (Place){0};
}

static Place place_of(const char *text, const char *const *keys) {
    g_autoptr(Document) document = document_parse(NULL, text, strlen(text), NULL);
    if (!document)
        return (Place){0};
    Span parent = document_root(document);
    for (; keys[1]; keys++)
        parent = span_get(parent, *keys);
    return place_in(document, parent, *keys);
}

/* Past white space and comments. */
static size_t next_token(const char *text, size_t at) {
    for (;;) {
        at += strspn(text + at, BLANKS "\r\n");
        if (!strncmp(text + at, "//", 2))
            at += strcspn(text + at, "\r\n");
        else if (!strncmp(text + at, "/*", 2))
            at = (size_t)(strstr(text + at + 2, "*/") - text) + 2;
        else
            return at;
    }
}

static size_t line_start(const char *text, size_t at) {
    while (at && text[at - 1] != '\n')
        at--;
    return at;
}

static char *indent_at(const char *text, size_t at) {
    const char *line = text + line_start(text, at);
    return g_strndup(line, strspn(line, BLANKS));
}

static bool starts_line(const char *text, size_t at) {
    size_t start = line_start(text, at);
    return start + strspn(text + start, BLANKS) == at;
}

/* With its line, if nothing else is on it. */
static void erase(GString *text, size_t start, size_t end) {
    end += strspn(text->str + end, BLANKS);
    if (starts_line(text->str, start) && (text->str[end] == '\n' || !strncmp(text->str + end, "\r\n", 2))) {
        start = line_start(text->str, start);
        end += strcspn(text->str + end, "\n") + 1;
    } else if (!starts_line(text->str, start) && strchr("]}\r\n", text->str[end])) {
        while (strchr(BLANKS, text->str[start - 1]))
            start--;
    }
    g_string_erase(text, (gssize)start, (gssize)(end - start));
}

static void remove_place(GString *text, Place place) {
    size_t after = next_token(text->str, place.end);
    bool has_comma = text->str[after] == ',';
    if (has_comma)
        g_string_erase(text, (gssize)after, 1);
    erase(text, place.start, place.end);
    if (!has_comma && place.previous_end)
        g_string_erase(text, (gssize)next_token(text->str, place.previous_end), 1);
}

static void remove_members(GString *text, const char *const *parent, GHashTable *names) {
    g_autoptr(Document) document = document_parse(NULL, text->str, text->len, NULL);
    if (!document)
        return;
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(Place));
    Place place = {0};
    for (SpanIter it = span_iter(span_at(document_root(document), parent)); span_next(&it);) {
        place = place_at(document, &it, place.end);
        g_autofree char *key = span_string(it.in_object ? it.key : it.value);
        if (key && g_hash_table_contains(names, key))
            g_array_append_val(places, place);
    }
    /* From the end, so that the offsets of the rest hold. */
    for (guint i = places->len; i-- > 0;)
        remove_place(text, g_array_index(places, Place, i));
}

static char *written_member(const char *text, const char *const *keys) {
    Place place = place_of(text, keys);
    return place.found ? g_strndup(text + place.start, place.end - place.start) : NULL;
}

/* With a NULL `indent`, on one line. */
static void render(GString *out, Span value, const char *indent, const char *unit) {
    SpanIter it = span_iter(value);
    if (!span_next(&it)) {
        span_append(out, value);
        return;
    }
    bool is_flat = !indent || (!it.in_object && value.size <= INLINE_LIST_BYTES);
    g_autofree char *inner = is_flat ? NULL : g_strconcat(indent, unit, NULL);
    g_string_append_c(out, it.in_object ? '{' : '[');
    for (bool more = true; more;) {
        if (inner)
            g_string_append_printf(out, "\n%s", inner);
        if (it.in_object)
            g_string_append_printf(out, "%.*s: ", SPAN_ARG(it.key));
        render(out, it.value, inner, unit);
        more = span_next(&it);
        g_string_append(out, !more ? "" : inner ? "," : ", ");
    }
    if (inner)
        g_string_append_printf(out, "\n%s", indent);
    g_string_append_c(out, it.in_object ? '}' : ']');
}

/* The first of `keys`, with objects for the rest around the value. */
static char *member_text(const char *const *keys, const NewMember *member, const char *indent,
                         const char *unit) {
    if (member->written && !keys[1])
        return g_strdup(member->written);
    GString *out = g_string_new(NULL);
    splice_append_key(out, *keys, false);
    if (!member->value.data)
        return g_string_free(out, FALSE);
    g_autoptr(GString) value = g_string_new(NULL);
    for (const char *const *key = keys + 1; *key; key++) {
        splice_append_key(g_string_append_c(value, '{'), *key, false);
        g_string_append_c(value, ':');
    }
    span_append(value, member->value);
    for (const char *const *key = keys + 1; *key; key++)
        g_string_append_c(value, '}');
    render(g_string_append(out, ": "), span_of(value->str), indent, unit);
    return g_string_free(out, FALSE);
}

static char *indent_unit(const char *text, const Document *document) {
    Place first = place_in(document, document_root(document), NULL);
    g_autofree char *unit = first.found ? indent_at(text, first.start) : NULL;
    return g_strdup(unit && *unit ? unit : "  ");
}

static void insert_member(GString *text, const char *const *keys, const NewMember *member) {
    if (!text->str[next_token(text->str, text_bom_size(text->str))])
        splice_text(text, text->len, text->len && text->str[text->len - 1] != '\n' ? "\n{}\n" : "{}\n");
    g_autoptr(Document) document = document_parse(NULL, text->str, text->len, NULL);
    if (!document)
        return;
    Span parent = document_root(document);
    for (; keys[1] && span_get(parent, *keys).data; keys++)
        parent = span_get(parent, *keys);
    Place next = place_in(document, parent, member->before);
    next = next.found ? next : place_in(document, parent, NULL);
    g_autofree char *unit = indent_unit(text->str, document);
    if (next.found) {
        g_autofree char *indent =
            starts_line(text->str, next.start) ? indent_at(text->str, next.start) : NULL;
        g_autofree char *own = member_text(keys, member, indent, unit);
        g_autofree char *addition = g_strconcat(own, indent ? ",\n" : ", ", indent, NULL);
        splice_text(text, next.start, addition);
        return;
    }
    size_t open = document_offset(document, parent);
    g_autofree char *outer = indent_at(text->str, open);
    g_autofree char *indent = g_strconcat(outer, unit, NULL);
    g_autofree char *own = member_text(keys, member, indent, unit);
    bool closes_at_once = !memchr(parent.data, '\n', parent.size);
    g_autofree char *addition = g_strconcat("\n", indent, own, closes_at_once ? "\n" : NULL, outer, NULL);
    splice_text(text, open + 1, addition);
}

const SpliceFormat splice_json = {remove_members, insert_member, written_member};
