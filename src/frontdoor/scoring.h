/* scoring.h: one request on its way through the local classifier. Private to classifier.c, source_scores.c
 * and preset_scores.c. training/door_scorers.py computes the same features, in the same order. */
#pragma once
#include "frontdoor/encoded_text.h"
#include "frontdoor/scores.h"

typedef struct {
    const DoorWeights *weights;
    const ModelSet *models;
    EncodedTextCache *cache;
    const Presets *stock; /* the default table */
    const Menu *menu;
    const Scope *scope;   /* may be NULL if the menu has no sources */
    const char *left_out; /* one of the table's examples, to be passed over; or NULL */

    const char *text;
    const EncodedText *request;
    const float *rarities; /* of each of its terms */
    float wordiness;       /* 1 more than their sum */
    const float *recalled; /* from memory_recall() */
    GError *error;         /* the first; scoring goes on regardless, and its result is dropped */
} Scoring;

/* A text that recurs, from the cache. NULL once there is an error. */
static inline EncodedText *scoring_encode(Scoring *s, const char *text) {
    return s->error ? NULL : encoded_text_cache_get(s->cache, s->weights, s->models, text, &s->error);
}

/* Fills in the sources' scores, and writes what they leave for each default preset. */
void score_sources(Scoring *s, Scores *scores, float needs[NEED_DATA]);
/* Fills in the presets' scores. Returns the share that goes by the Reader, and not by a team's own words. */
float score_presets(Scoring *s, Scores *scores, const float shared[NEED_DATA]);

/* The direction of its description and examples together. */
void preset_centre(Scoring *s, const Preset *preset, float centre[STATE_WIDTH]);
size_t preset_example_count(const Preset *preset); /* of those that are read */
