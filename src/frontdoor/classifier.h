/* classifier.h: chooses a preset with no LLM and no network. The same inputs always give the same choice.
 *
 * Ownership: a Classifier serves one ModelSet. A Choice borrows from its Menu.
 * Threads:   any number choose at once. */
#pragma once
#include "encoder/loader.h"
#include "frontdoor/choice.h"

typedef struct Classifier Classifier;

Classifier *classifier_new(void); /* loads nothing until it is used */
void classifier_free(Classifier *self);

/* Fails if the encoder does, or is not the one that the classifier was trained on. */
bool classifier_choose(Classifier *self, const ModelSet *models, const Menu *menu, const char *request,
                       Choice *choice, GError **error);
