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
    const DataSource *best = NULL;
    float first = 0, second = 0;
    for (size_t i = 0; i < menu->reachable_count; i++) {
        float chance = self->sources[i].chance;
        second = MAX(second, MIN(first, chance));
        best = chance > first ? &menu->sources[i] : best;
        first = MAX(first, chance);
    }
    return first >= SOURCE_BAR && first - second >= SOURCE_LEAD ? best : NULL;
}
