/* classifier.h: scores presets and sources with no LLM and no network. The same inputs give the same scores.
 *
 * Ownership: a Classifier serves one ModelSet.
 * Threads:   any number score at once. */
#pragma once
#include "encoder/loader.h"
#include "frontdoor/scores.h"

typedef struct Classifier Classifier;

Classifier *classifier_new(void); /* loads nothing until it is used */
void classifier_free(Classifier *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Classifier, classifier_free)

/* Both fail if the encoder does, or is not the one that the classifier was trained on. */

/* `scope` is the caller's, and says which of a source's tools they may use. */
Scores *classifier_score(Classifier *self, const ModelSet *models, const Menu *menu, const Scope *scope,
                         const char *request, GError **error);

/* Two routable presets that the classifier cannot tell apart. */
typedef struct {
    const Preset *preset, *rival;
    size_t lost; /* how many of `preset`'s examples go to `rival` once left out; 0 if they only read alike */
} Confusion;

/* An array of Confusion, with at most one for each pair. */
GArray *classifier_confusions(Classifier *self, const ModelSet *models, const Presets *table, GError **error);
