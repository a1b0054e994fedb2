#include "config/formats/yaml.h"

#include "base/bounds.h"
#include "base/json/writer.h"
#include "base/text.h"

#include <string.h>
#include <yaml.h>

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

/* Events, and not libyaml's tree, so that a file that is too deep is refused before all of it is scanned. */
typedef struct {
    yaml_parser_t parser;
    GString *out;
    size_t line;         /* that `out` has reached, from 0 */
    GHashTable *anchors; /* name to the place of its JSON in `out`, as two size_t */
} Converter;

static bool next_event(Converter *c, yaml_event_t *event, GError **error) {
    if (yaml_parser_parse(&c->parser, event))
        return true;
    c->line = c->parser.problem_mark.line;
    return fail(error, SB_ERROR_INVALID, "this is not valid YAML: %s", c->parser.problem);
}

static void append_scalar(GString *out, const yaml_event_t *event, bool is_key) {
    const char *text = (const char *)event->data.scalar.value;
    bool plain = !is_key && event->data.scalar.plain_implicit;
    Span value = {0};
    g_autoptr(GString) json = g_string_new(NULL);
    if (plain && list_has((char **)NAMES("", "~", "null", "Null", "NULL"), text))
        g_string_append(json, "null");
    else if (plain && list_has((char **)NAMES("true", "True", "TRUE", "false", "False", "FALSE"), text))
        write_bool(json, NULL, g_ascii_tolower(*text) == 't');
    else if (plain && span_parse(text, event->data.scalar.length, &value, NULL) &&
             span_type(value) == SPAN_NUMBER)
        write_span(json, NULL, value);
    else
        write_string(json, NULL, text);
    g_string_append(out, json->str);
}

static bool append_alias(Converter *c, const char *name, GError **error) {
    const size_t *place = g_hash_table_lookup(c->anchors, name);
    if (!place)
        return fail(error, SB_ERROR_INVALID, "the alias *%s has no anchor before it", name);
    /* Aliases of aliases can double the text with each line. */
    if (c->out->len + place[1] > MAX_MESSAGE_BYTES)
        return fail(error, SB_ERROR_LIMIT, "its aliases make it larger than the limit of %d MB",
                    MAX_MESSAGE_BYTES >> 20);
    g_autofree char *copy = g_strndup(c->out->str + place[0], place[1]);
    g_string_append(c->out, g_strdelimit(copy, "\n", ' '));
    return true;
}

static bool append_node(Converter *c, const yaml_event_t *event, bool is_key, int depth, GError **error);

static bool append_collection(Converter *c, bool is_map, int depth, GError **error) {
    if (depth >= MAX_JSON_DEPTH)
        return fail(error, SB_ERROR_LIMIT, "nested deeper than the limit of %d", MAX_JSON_DEPTH);
    g_string_append_c(c->out, is_map ? '{' : '[');
    for (size_t count = 0;; count++) {
        g_auto(yaml_event_t) event = {0};
        if (!next_event(c, &event, error))
            return false;
        if (event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT)
            break;
        bool is_key = is_map && count % 2 == 0;
        if (count)
            g_string_append_c(c->out, is_map && !is_key ? ':' : ',');
        if (!append_node(c, &event, is_key, depth + 1, error))
            return false;
    }
    g_string_append_c(c->out, is_map ? '}' : ']');
    return true;
}

static bool append_node(Converter *c, const yaml_event_t *event, bool is_key, int depth, GError **error) {
    for (; c->line < event->start_mark.line; c->line++)
        g_string_append_c(c->out, '\n');
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    /* To skip a merge might drop the very key that switches a server off. */
    if (is_key && (!is_scalar || g_str_equal(event->data.scalar.value, "<<")))
        return fail(error, SB_ERROR_INVALID, "a key must be plain text; write out what \"<<\" would merge");
    if (event->type == YAML_ALIAS_EVENT)
        return append_alias(c, (const char *)event->data.alias.anchor, error);
    size_t start = c->out->len;
    if (is_scalar)
        append_scalar(c->out, event, is_key);
    else if (!append_collection(c, is_map, depth, error))
        return false;
    const yaml_char_t *anchor = is_scalar ? event->data.scalar.anchor
                                : is_map  ? event->data.mapping_start.anchor
                                          : event->data.sequence_start.anchor;
    size_t place[] = {start, c->out->len - start};
    if (anchor)
        g_hash_table_insert(c->anchors, g_strdup((const char *)anchor), g_memdup2(place, sizeof place));
    return true;
}

static bool append_stream(Converter *c, GError **error) {
    for (bool filled = false;;) {
        g_auto(yaml_event_t) event = {0};
        if (!next_event(c, &event, error))
            return false;
        if (event.type == YAML_STREAM_END_EVENT)
            return true;
        bool is_empty = event.type == YAML_SCALAR_EVENT && !event.data.scalar.length;
        if (is_empty || event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
            event.type == YAML_DOCUMENT_END_EVENT)
            continue;
        if (filled) {
            c->line = event.start_mark.line;
            return fail(error, SB_ERROR_INVALID, "expected one YAML document, not several");
        }
        if (!append_node(c, &event, false, 0, error))
            return false;
        filled = true;
    }
}

GString *yaml_to_json(const char *text, size_t size, int *line, GError **error) {
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GString) out = g_string_new(NULL);
    Converter c = {.out = out, .anchors = anchors};
    yaml_parser_initialize(&c.parser);
    yaml_parser_set_input_string(&c.parser, (const unsigned char *)text, size);
    bool converted = append_stream(&c, error);
    yaml_parser_delete(&c.parser);
    *line = (int)c.line + 1;
    return converted ? g_steal_pointer(&out) : NULL;
}

/* Reads past the rest of the node that `first` begins, and gives the last line that holds any of it. */
static size_t skip_node(yaml_parser_t *parser, const yaml_event_t *first) {
    size_t last = 0;
    g_auto(yaml_event_t) later = {0};
    const yaml_event_t *event = first;
    for (int depth = 0;; event = &later) {
        depth += event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT;
        depth -= event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT;
        /* The end of a block has no text, and is placed at whatever follows it. */
        if (event->end_mark.index > event->start_mark.index)
            last = event->end_mark.line - !event->end_mark.column;
        yaml_event_delete(&later);
        if (depth <= 0 || !yaml_parser_parse(parser, &later) || later.type == YAML_NO_EVENT)
            return last;
    }
}

static void find_in(yaml_parser_t *parser, const yaml_event_t *node, const char *const *parent,
                    GArray *places) {
    while (node->type == YAML_MAPPING_START_EVENT &&
           node->data.mapping_start.style != YAML_FLOW_MAPPING_STYLE) {
        g_auto(yaml_event_t) key = {0};
        g_auto(yaml_event_t) value = {0};
        if (!yaml_parser_parse(parser, &key) || key.type != YAML_SCALAR_EVENT ||
            !yaml_parser_parse(parser, &value))
            break;
        if (*parent && g_str_equal(*parent, key.data.scalar.value)) {
            find_in(parser, &value, parent + 1, places);
            return;
        }
        size_t first = key.start_mark.line, last = skip_node(parser, &value);
        if (*parent)
            continue;
        YamlPlace place = {g_strdup((char *)key.data.scalar.value), first, MAX(first, last),
                           key.start_mark.column};
        g_array_append_val(places, place);
    }
}

static void place_clear(void *data) {
    g_free(((YamlPlace *)data)->key);
}

GArray *yaml_members(const char *text, const char *const *parent) {
    GArray *places = g_array_new(FALSE, FALSE, sizeof(YamlPlace));
    g_array_set_clear_func(places, place_clear);
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    g_auto(yaml_event_t) event = {0};
    do
        yaml_event_delete(&event);
    while (yaml_parser_parse(&parser, &event) &&
           (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT));
    find_in(&parser, &event, parent, places);
    yaml_parser_delete(&parser);
    return places;
}
