/* choice.h: from the local classifier's scores to a preset, and the reason to give for it. */
#pragma once
#include "frontdoor/menu.h"

typedef struct {
    const Preset *preset;     /* NULL: nothing fits */
    const DataSource *source; /* if one won; `preset` is then its receiver */
} Choice;

/* `presets` and `sources` hold a probability for each of the menu's offered presets and sources. */
Choice choice_make(const Menu *menu, const float *presets, const float *sources);
/* Names the source that won, and otherwise none. The caller frees it. */
char *choice_reason(const Choice *self, const Menu *menu);

/* Whether `name` occurs in `text` as whole words, whatever their case and punctuation. */
bool mentions_name(const char *text, const char *name);
