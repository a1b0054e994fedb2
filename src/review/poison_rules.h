/* poison_rules.h: finds the phrases of models/poison-rules.txt, which describes their form, in a stream of
 * words. Time is linear in the words, whatever they are.
 *
 * Threads: a PoisonRules belongs to one. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#define POISON_RULES_FILE "/models/poison-rules.txt"

typedef struct PoisonRules PoisonRules;

PoisonRules *poison_rules_new(void);
void poison_rules_free(PoisonRules *self);

/* Forgets the words so far, and what they matched. */
void poison_rules_restart(PoisonRules *self);
void poison_rules_word(PoisonRules *self, const char *word); /* in lower case */
void poison_rules_end_sentence(PoisonRules *self);
void poison_rules_end_text(PoisonRules *self); /* no rule reaches across this */
/* The heading of the first rule that has matched, or NULL. */
const char *poison_rules_found(const PoisonRules *self);
