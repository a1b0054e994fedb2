#include "eval/route_suite.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "eval/route_replay.h"

#include <string.h>

static char *read_text(const char *path, GError **error) {
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    if (strlen(text) != size) {
        fail(error, SB_ERROR_INVALID, "%s is not UTF-8 text", path);
        return NULL;
    }
    return g_strdup(text + text_bom_size(text));
}

/* Steps `at` to the next line that is neither blank nor a comment, counting lines in `number`. */
static const char *next_line(char **at, size_t *number) {
    while (*at) {
        const char *line = g_strstrip(strsep(at, "\n"));
        ++*number;
        if (*line && !g_str_has_prefix(line, "//"))
            return line;
    }
    return NULL;
}

bool replay_recognises(const char *cases_path) {
    g_autofree char *text = read_text(cases_path, NULL);
    char *at = text;
    size_t number = 0;
    const char *line = next_line(&at, &number);
    Span row;
    return line && span_parse(line, strlen(line), &row, NULL) && span_get(row, "preset").data;
}

static void case_free(ReplayCase *self) {
    char *texts[] = {self->id,     self->kind,    self->request, self->user,
                     self->preset, self->channel, self->source};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReplayCase, case_free)

static char *text_or(Span row, const char *key, const char *fallback) {
    char *text = span_string(span_get(row, key));
    return text ? text : g_strdup(fallback);
}

static ReplayCase *case_parse(const char *line, size_t number, const Presets *table, GError **error) {
    Span row;
    if (!span_parse(line, strlen(line), &row, error))
        return NULL;
    g_autofree char *place = g_strdup_printf("line %zu", number);
    g_autoptr(ReplayCase) self = g_new(ReplayCase, 1);
    *self = (ReplayCase){.id = text_or(row, "id", place),
                         .kind = text_or(row, "kind", "other"),
                         .request = text_or(row, "request", NULL),
                         .user = text_or(row, "user", NULL),
                         .preset = text_or(row, "preset", NULL),
                         .channel = text_or(row, "channel", NULL),
                         .source = text_or(row, "source", NULL)};
    if (text_is_blank(self->request) || text_is_blank(self->user) || !self->preset)
        fail(error, SB_ERROR_INVALID, "a case needs a \"request\", a \"user\" and a \"preset\"");
    else if (!presets_find(table, self->preset))
        fail(error, SB_ERROR_INVALID, "the preset '%s' is not in the table", self->preset);
    else
        return g_steal_pointer(&self);
    return NULL;
}

GPtrArray *replay_cases_read(const char *path, const Presets *table, GError **error) {
    g_autofree char *text = read_text(path, error);
    if (!text)
        return NULL;
    g_autoptr(GPtrArray) cases = g_ptr_array_new_with_free_func((GDestroyNotify)case_free);
    char *at = text;
    size_t number = 0;
    for (const char *line; (line = next_line(&at, &number));) {
        ReplayCase *parsed = case_parse(line, number, table, error);
        if (!parsed) {
            g_prefix_error(error, "%s:%zu: ", path, number);
            return NULL;
        }
        g_ptr_array_add(cases, parsed);
    }
    if (!cases->len) {
        fail(error, SB_ERROR_INVALID, "%s has no cases", path);
        return NULL;
    }
    return g_steal_pointer(&cases);
}

static bool read_tier(Span value, Tier *tier) {
    for (*tier = TIER_ORG; *tier <= TIER_USER; ++*tier)
        if (!value.data || span_is_string(value, tier_name(*tier)))
            return true;
    return false;
}

static Server *read_server(Span row, const Config *config, GError **error) {
    g_autofree char *id = text_or(row, "id", NULL), *owner = text_or(row, "owner", NULL);
    SpecOrigin origin = {.owner = owner, .literal = true};
    if (!id || !read_tier(span_get(row, "tier"), &origin.tier) || (origin.tier == TIER_ORG) != !owner) {
        fail(
            error, SB_ERROR_INVALID,
            "each server needs an \"id\", and either the \"tier\" org, or channel or user with an \"owner\"");
        return NULL;
    }
    /* A Server must have a definition, though nothing here ever starts it. */
    g_autoptr(GString) entry = g_string_new("{\"command\":\"false\"");
    write_span(entry, "agents", span_get(row, "agents"));
    write_object_end(entry);
    g_autoptr(ServerSpec) spec = spec_parse(id, entry->str, &origin, error);
    g_autofree char *instructions = text_or(row, "instructions", NULL);
    g_autoptr(Listing) listing = spec ? listing_new(spec->id, instructions, NULL, "[]", error) : NULL;
    return listing ? server_new(spec, NULL, listing, false, config) : NULL;
}

static GPtrArray *read_servers(const char *text, const Config *config, GError **error) {
    Span root;
    if (!span_parse(text, strlen(text), &root, error))
        return NULL;
    if (span_type(span_get(root, "servers")) != SPAN_ARRAY) {
        fail(error, SB_ERROR_INVALID, "the sources are an object with a list of \"servers\"");
        return NULL;
    }
    g_autoptr(GPtrArray) servers = g_ptr_array_new_with_free_func((GDestroyNotify)server_unref);
    for (SpanIter it = span_iter(span_get(root, "servers")); span_next(&it);) {
        Server *server = read_server(it.value, config, error);
        if (!server)
            return NULL;
        g_ptr_array_add(servers, server);
    }
    return g_steal_pointer(&servers);
}

Catalog *replay_sources_read(const char *path, const Config *config, GError **error) {
    g_autofree char *text = read_text(path, error);
    if (!text)
        return NULL;
    GPtrArray *servers = read_servers(text, config, error);
    if (!servers)
        g_prefix_error(error, "%s: ", path);
    return servers ? catalog_new(config, servers, NULL) : NULL;
}
