#include "catalog/listing.h"

#include "base/json/writer.h"
#include "catalog/index.h"

#include <string.h>

static Stated read_hint(Span annotations, const char *key) {
    Span hint = span_get(annotations, key);
    return span_is_true(hint) ? STATED_YES : span_is_false(hint) ? STATED_NO : UNSTATED;
}

static size_t prompt_chars(const Tool *tool) {
    g_autoptr(GString) shown = g_string_new("{");
    write_string(shown, "name", tool->name);
    write_string(shown, "description", tool->description);
    write_span(shown, "inputSchema", tool->input_schema);
    write_object_end(shown);
    return g_utf8_strlen(shown->str, -1);
}

/* Takes `name`. */
static Tool read_tool(const char *server_id, char *name, Span definition) {
    enum { TITLE, DESCRIPTION, SCHEMA, ANNOTATIONS, FIELDS };
    Span field[FIELDS];
    span_pick(definition, NAMES("title", "description", "inputSchema", "annotations"), field);
    Tool tool = {
        .name = name,
        .id = g_strconcat(server_id, ".", name, NULL),
        .title = span_string(field[TITLE].data ? field[TITLE] : span_get(field[ANNOTATIONS], "title")),
        .description =
            span_type(field[DESCRIPTION]) == SPAN_STRING ? span_string(field[DESCRIPTION]) : g_strdup(""),
        .definition = definition,
        .input_schema = field[SCHEMA],
        .hints_read_only = read_hint(field[ANNOTATIONS], "readOnlyHint"),
        .hints_destructive = read_hint(field[ANNOTATIONS], "destructiveHint"),
    };
    g_autoptr(GString) compact = g_string_new(NULL);
    span_append(compact, definition);
    hash_bytes(compact->str, compact->len, tool.hash);
    return tool;
}

static void read_tools(Listing *self, Span array) {
    GArray *tools = g_array_new(FALSE, FALSE, sizeof(Tool));
    for (SpanIter it = span_iter(array); span_next(&it);) {
        g_autofree char *name = span_string(span_get(it.value, "name"));
        if (!name || !*name || g_hash_table_contains(self->by_name, name))
            continue;
        Tool tool = read_tool(self->server_id, g_steal_pointer(&name), it.value);
        g_hash_table_insert(self->by_name, tool.name, GUINT_TO_POINTER(tools->len + 1));
        g_array_append_val(tools, tool);
        self->prompt_chars += prompt_chars(&tool);
    }
    self->count = tools->len;
    self->tools = g_realloc_n(g_array_free(tools, FALSE), self->count, sizeof(Tool));
    for (size_t i = 0; i < self->count; i++) {
        GeneralTool general = {&self->tools[i], general_kind(&self->tools[i])};
        if (general.kind)
            g_array_append_val(self->general, general);
    }
}

Listing *listing_new(const char *server_id, const char *instructions, const char *capabilities,
                     const char *tools_json, GError **error) {
    g_autoptr(Listing) self = g_new(Listing, 1);
    *self = (Listing){.refs = 1,
                      .server_id = g_strdup(server_id),
                      .instructions = g_strdup(instructions),
                      .capabilities = g_strdup(capabilities),
                      .tools_json = g_strdup(tools_json),
                      .general = g_array_new(FALSE, FALSE, sizeof(GeneralTool)),
                      .by_name = g_hash_table_new(g_str_hash, g_str_equal)};
    Span array;
    if ((capabilities && !span_parse(capabilities, strlen(capabilities), &array, error)) ||
        !span_parse(self->tools_json, strlen(self->tools_json), &array, error))
        return NULL;
    if (span_type(array) != SPAN_ARRAY) {
        fail(error, SB_ERROR_INVALID, "its tools are not a list");
        return NULL;
    }
    read_tools(self, array);
    listing_hash(instructions, capabilities, tools_json, NULL, self->content_hash);
    return g_steal_pointer(&self);
}

static void add_to_hash(const char *server_info, char hash[HASH_SIZE]) {
    g_autofree char *both = server_info ? g_strconcat(hash, server_info, NULL) : NULL;
    if (both)
        hash_text(both, hash);
}

void listing_set_server_info(Listing *self, const char *server_info) {
    g_assert(!self->server_info && !self->index);
    Span info;
    if (!server_info || !span_parse(server_info, strlen(server_info), &info, NULL))
        return;
    self->server_info = g_strdup(server_info);
    self->product =
        (Product){span_string(span_get(info, "name")), span_string(span_get(info, "title")),
                  span_string(span_get(info, "description")), span_string(span_get(info, "websiteUrl"))};
    add_to_hash(server_info, self->content_hash);
}

Listing *listing_ref(const Listing *self) {
    Listing *listing = (Listing *)self;
    ref_take(&listing->refs);
    return listing;
}

void listing_unref(Listing *self) {
    if (!ref_drop(&self->refs))
        return;
    g_clear_pointer(&self->index, index_free);
    for (size_t i = 0; i < self->count; i++) {
        g_free(self->tools[i].name);
        g_free(self->tools[i].id);
        g_free(self->tools[i].title);
        g_free(self->tools[i].description);
        g_free(self->tools[i].reason);
    }
    g_hash_table_unref(self->by_name);
    g_array_unref(self->general);
    g_free(self->tools);
    g_free(self->tools_json);
    g_free(self->product.name);
    g_free(self->product.title);
    g_free(self->product.description);
    g_free(self->product.website);
    g_free(self->server_info);
    g_free(self->capabilities);
    g_free(self->instructions);
    g_free(self->server_id);
    g_free(self);
}

const Tool *listing_find(const Listing *self, const char *name) {
    size_t place = GPOINTER_TO_UINT(g_hash_table_lookup(self->by_name, name));
    return place ? &self->tools[place - 1] : NULL;
}

bool listing_offers(const Listing *self, const char *capability) {
    return span_type(span_get(span_of(self->capabilities), capability)) == SPAN_OBJECT;
}

void listing_hash(const char *instructions, const char *capabilities, const char *tools_json,
                  const char *server_info, char hash[HASH_SIZE]) {
    g_autoptr(GString) all = g_string_new(NULL);
    write_string(all, "instructions", instructions);
    write_string(all, "capabilities", capabilities);
    g_string_append(all, tools_json);
    hash_bytes(all->str, all->len, hash);
    add_to_hash(server_info, hash);
}
