#include "frontdoor/menu.h"

#include "base/text.h"

/* Of the offered presets that receive `spec`, or of all of them if it is NULL. */
static const Preset *least_capable(const Menu *self, const ServerSpec *spec) {
    const Preset *least = NULL;
    for (size_t i = 0; i < self->offered_count; i++) {
        const Preset *preset = self->offered[i];
        if ((!spec || preset_receives(preset, spec)) && (!least || preset_compare(preset, least) < 0))
            least = preset;
    }
    return least;
}

void menu_init(Menu *self, const Presets *table, const char *user) {
    *self = (Menu){.table = table, .offered = g_new0(const Preset *, table->count)};
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].routable && presets_allow(table, user, &table->rows[i]))
            self->offered[self->offered_count++] = &table->rows[i];
    self->fallback = menu_offered(self, table->fallback->name) ? table->fallback : least_capable(self, NULL);
}

void menu_list_sources(Menu *self, const GArray *entries) {
    self->has_list = true;
    self->sources = g_new0(DataSource, entries ? entries->len : 0);
    for (guint i = 0; entries && i < entries->len; i++) {
        const SourceEntry *entry = &g_array_index(entries, SourceEntry, i);
        const Preset *receiver = least_capable(self, entry->spec);
        if (!receiver)
            continue;
        const char *instructions = entry->listing ? entry->listing->instructions : NULL;
        char *head = text_is_blank(instructions) ? NULL : text_flatten(instructions, MAX_HEAD_CHARS);
        self->sources[self->reachable_count++] =
            (DataSource){g_strdup(entry->spec->id), receiver, entry->listing, head};
    }
    self->source_count = MIN(self->reachable_count, MAX_SOURCES);
}

void menu_clear(Menu *self) {
    for (size_t i = 0; i < self->reachable_count; i++) {
        g_free(self->sources[i].server);
        g_free(self->sources[i].head);
    }
    g_free(self->sources);
    g_free(self->offered);
}

const Preset *menu_offered(const Menu *self, const char *name) {
    for (size_t i = 0; i < self->offered_count; i++)
        if (g_str_equal(self->offered[i]->name, name))
            return self->offered[i];
    return NULL;
}
