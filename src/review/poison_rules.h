/* poison_rules.h: finds the phrases of models/poison-rules.txt, which describes their form, in a stream of
 * words. Time is linear in the words, whatever they are.
 *
 * Threads: a Phrases belongs to one. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#define PHRASE_RULES "/models/poison-rules.txt"

typedef struct Phrases Phrases;

Phrases *phrases_new(void);
void phrases_free(Phrases *self);

/* Forgets the words so far, and what they matched. */
void phrases_restart(Phrases *self);
void phrases_word(Phrases *self, const char *word); /* in lower case */
void phrases_end_sentence(Phrases *self);
void phrases_end_text(Phrases *self); /* no rule reaches across this */
/* The heading of the first rule that has matched, or NULL. */
const char *phrases_found(const Phrases *self);
