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
    size_t best = 0;
    float first = 0, second = 0;
    for (size_t i = 0; i < menu->reachable_count; i++) {
        float share = self->sources[i].share;
        second = MAX(second, MIN(first, share));
        best = share > first ? i : best;
        first = MAX(first, share);
    }
    bool stands_out = first >= SOURCE_BAR && first - second >= SOURCE_LEAD;
    return stands_out && self->sources[best].chance >= SOURCE_FLOOR ? &menu->sources[best] : NULL;
}
