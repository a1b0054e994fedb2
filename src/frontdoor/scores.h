/* scores.h: what the local classifier made of one request, and on what evidence.
 *
 * Ownership: borrows from its Menu's table and listings. */
#pragma once
#include "frontdoor/classifier_weights.h"
#include "frontdoor/menu.h"

/* A source stands out, and is named, with this share. A reason that names none costs the run nothing, so it
 * is set for 19 right in 20. training/frontdoor.py prints what other bars would give. */
#define SOURCE_BAR 0.7F
/* For one that is kept for `research`, and a question about the outside world. The web can answer that too,
 * so even a plain match shares the request with it. */
#define WEB_SOURCE_BAR 0.45F
#define SOURCE_FLOOR 0.2F /* of its chance, since a share of next to nothing is no evidence */
#define IS_PUBLIC 0.5F

typedef struct {
    float chance; /* without its sources' */
    const char
        *nearest;    /* its description or example that is most like the request; NULL if neither counted */
    float cosine;    /* with that */
    bool only_reads; /* it writes, and its own words did not count since the request asks for no change */
    const char *rewords; /* the default preset whose score it takes, or NULL */
} PresetScore;

typedef struct {
    float chance;
    float share;       /* its chance, if the request is for no workspace and no added preset */
    float bar;         /* the share that it needs to stand out */
    bool named;        /* by the request */
    float head_cosine; /* with its name and head */
    const Tool *tool;  /* the one most like the request, or NULL */
    float tool_cosine;
    bool has_evidence;   /* enough for a reason to credit it, if it also stands out */
    float public_chance; /* that it serves the outside world's data */
} SourceScore;

typedef struct {
    DoorReading reading;
    PresetScore *presets; /* one for each offered preset */
    SourceScore *sources; /* one for each reachable source */
} Scores;

Scores *scores_new(const Menu *menu); /* all zero */
void scores_free(Scores *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scores, scores_free)

const DataSource *scores_outstanding(const Scores *self, const Menu *menu); /* or NULL */
