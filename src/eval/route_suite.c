#include "eval/route_suite.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "config/spec_read.h"
#include "eval/catalog.h"
#include "eval/route_replay.h"
#include "eval/suite_files.h"

/* Notes what the first row is, and stops the reading there. */
static void *look_for_preset(Span row, G_GNUC_UNUSED size_t line, const void *found,
                             G_GNUC_UNUSED GError **error) {
    *(bool *)found = span_get(row, "preset").data != NULL;
    return NULL;
}

bool replay_recognises(const char *cases_path) {
    bool found = false;
    g_autoptr(GPtrArray) none = suite_read_cases(cases_path, look_for_preset, &found, NULL, NULL);
    return found;
}

static void case_free(ReplayCase *self) {
    char *texts[] = {self->id,     self->kind,    self->request, self->user,
                     self->preset, self->channel, self->source};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(self->also);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReplayCase, case_free)

static char *text_of(Span row, const char *key) {
    return span_string(span_get(row, key));
}

/* NULL unless it is absent or a list of strings. */
static GStrv names_of(Span list) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (list.data && span_type(list) != SPAN_ARRAY)
        return NULL;
    for (SpanIter it = span_iter(list); span_next(&it);) {
        if (span_type(it.value) != SPAN_STRING)
            return NULL;
        g_ptr_array_add(names, span_string(it.value));
    }
    return list_finish(g_steal_pointer(&names));
}

static void *read_case(Span row, size_t line, const void *table, GError **error) {
    g_autoptr(ReplayCase) self = g_new(ReplayCase, 1);
    *self = (ReplayCase){.request = text_of(row, "request"),
                         .user = text_of(row, "user"),
                         .preset = text_of(row, "preset"),
                         .channel = text_of(row, "channel"),
                         .source = text_of(row, "source"),
                         .also = names_of(span_get(row, "also"))};
    suite_name_case(row, line, &self->id, &self->kind);
    if (text_is_blank(self->request) || text_is_blank(self->user) || !self->preset)
        fail(error, SB_ERROR_INVALID, "a case needs a \"request\", a \"user\" and a \"preset\"");
    else if (!self->also)
        fail(error, SB_ERROR_INVALID, "\"also\" must be a list of sources' names");
    else if (!presets_find(table, self->preset))
        fail(error, SB_ERROR_INVALID, "the preset '%s' is not in the table", self->preset);
    else
        return g_steal_pointer(&self);
    return NULL;
}

GPtrArray *replay_cases_read(const char *path, const Presets *table, GError **error) {
    g_autoptr(GPtrArray) cases = suite_read_cases(path, read_case, table, (GDestroyNotify)case_free, error);
    if (cases && !cases->len) {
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

typedef struct {
    const Config *config;
    const ModelSet *models;
} Setting;

static void *read_server(Span row, G_GNUC_UNUSED size_t line, const void *context, GError **error) {
    const Setting *setting = context;
    g_autofree char *id = text_of(row, "id"), *owner = text_of(row, "owner");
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
    if (spec && !span_get(row, "instructions").data && !span_get(row, "tools").data)
        return server_new(spec, NULL, NULL, false, setting->config);
    g_autoptr(Listing) listing = spec ? eval_listing_read(spec->id, row, setting->models, error) : NULL;
    return listing ? server_new(spec, NULL, listing, false, setting->config) : NULL;
}

Catalog *replay_sources_read(const char *path, const Config *config, const ModelSet *models, GError **error) {
    GPtrArray *servers = suite_read_servers(path, read_server, &(Setting){config, models},
                                            (GDestroyNotify)server_unref, error);
    return servers ? catalog_new(config, servers, NULL) : NULL;
}
