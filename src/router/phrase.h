/* phrase.h: one text that is searched (a request, a part of one, or a step), as the models read it.
 *
 * Threads: immutable once read. */
#pragma once
#include "catalog/index.h"

typedef enum { INTENT_TOOL, INTENT_CHAT, INTENT_VAGUE, INTENT_COUNT } Intent;

/* A word that may name a product or service. */
typedef struct {
    char *word;
    Term term;
    float brand;     /* the probability that it is a product's name */
    bool well_known; /* a product of this name exists */
    bool in_prefix;  /* it stands before a step's colon */
    bool capital;    /* it has one, within a sentence */
} Mention;

/* Where the text seems to start on another action. */
typedef struct {
    size_t at;    /* a byte offset into `plain` */
    bool earlier; /* it must run before the part written ahead of it */
} Boundary;

typedef struct {
    char *text;
    const char *body; /* the text after a step's "service:" */
    char *prefix;     /* that service as one word; may be empty */
    char *plain;      /* what the encoder reads: the text, with a step's identifiers as words */
    bool is_step, is_question;
    bool other_script; /* mostly not in Latin letters, which are all that the encoder reads */
    GArray *terms;     /* of Term: its words, and then those that may be written as one */
    guint word_count;  /* of the former */
    unsigned verbs;    /* the VerbKinds that its body begins with */
    Term object;       /* what that verb acts on; 0 if it is not plain */
    Term spelling;     /* of its body */
    GArray *mentions;  /* of Mention */

    /* The rest comes from the encoder, and is empty without one. */
    float *unit;
    size_t width; /* of `unit` */
    Vector vector;
    TokenCodes codes;
    float intent[INTENT_COUNT];
    GArray *boundaries; /* of Boundary, in the text's order */
    bool foreign;       /* mostly not in words that the encoder knows */
} Phrase;

Phrase *phrase_new(const char *text, bool is_step);
void phrase_free(Phrase *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Phrase, phrase_free)

/* Runs the encoder once over `count` phrases. */
bool phrases_read(const ModelSet *models, Phrase *const *phrases, size_t count, GError **error);

/* The texts of its parts in execution order, each with a step's prefix; NULL if it is all one. */
GStrv phrase_split(const Phrase *self);
