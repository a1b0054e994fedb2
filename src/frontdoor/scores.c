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
    for (size_t i = 0; i < menu->reachable_count; i++) /* the shares leave room for one at most */
        if (self->sources[i].share >= SOURCE_BAR && self->sources[i].chance >= SOURCE_FLOOR)
            return &menu->sources[i];
    return NULL;
}
