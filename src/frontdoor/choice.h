/* choice.h: from the local classifier's scores to a preset, and the reason to give for it. */
#pragma once
#include "frontdoor/scores.h"

typedef struct {
    const Preset *preset;     /* NULL: nothing fits */
    const DataSource *source; /* if one won; `preset` is then its receiver */
} Choice;

/* The chance of an offered preset, with those of the sources that it is the receiver of. */
float choice_total(const Menu *menu, const Scores *scores, size_t offered);
Choice choice_make(const Menu *menu, const Scores *scores);
/* Names the source that won, and otherwise none. The caller frees it. */
char *choice_reason(const Choice *self, const Menu *menu);

/* Whether `name` occurs in `text` as whole words, whatever their case and punctuation. */
bool mentions_name(const char *text, const char *name);
