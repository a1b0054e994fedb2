#include "frontdoor/scores.h"

Scores *scores_new(const Menu *menu) {
    Scores *self = g_new0(Scores, 1);
    self->presets = g_new0(PresetScore, menu->offered_count);
    self->sources = g_new0(SourceScore, menu->reachable_count);
    return self;
}

void scores_free(Scores *self) {
    g_free(self->presets);
    g_free(self->sources);
    g_free(self);
}

const DataSource *scores_outstanding(const Scores *self, const Menu *menu) {
    const SourceScore *best = NULL;
    for (size_t i = 0; i < menu->reachable_count; i++)
        if (!best || self->sources[i].share > best->share)
            best = &self->sources[i];
    bool stands_out = best && best->share >= best->bar && best->chance >= SOURCE_FLOOR;
    return stands_out ? &menu->sources[best - self->sources] : NULL;
}
