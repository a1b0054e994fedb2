/* ranker.h: weighs a candidate's features twice: into its fit, which says which candidate is best, and then
 * into its odds, which say whether that one does the job at all. Kept apart, since naming a service says much
 * about which tool is meant and nothing about whether it exists. The weights are models/ranker.json, from
 * training/ranker.py.
 *
 * Threads: immutable. */
#pragma once
#include "router/candidates.h"

typedef struct Ranker Ranker;

/* Fitted with the weights. Odds are logarithms, shifted so that a tool is offered above 0. */
typedef struct {
    float second_gap;    /* for a bare request, a different tool this close to the best is offered too */
    float runner_up_gap; /* a tool this close to the best is worth a brief mention */
    float vague;         /* the probability of a vague request above which the host should ask, */
    float sure;          /* unless a tool has these odds */
    float margin;        /* nearer than this to the bar or to a rival, a verdict is contested */
    float wide_bar;      /* the odds that are enough for a wider search */
    float chat;          /* the probability of chat above which no near miss is worth naming */
} Thresholds;

Ranker *ranker_new(void);
void ranker_free(Ranker *self);
const Thresholds *ranker_thresholds(const Ranker *self);

/* Sets each candidate's fit and odds from its features, its name, its age and any advice, and sorts by fit.
 */
void ranker_sort(const Ranker *self, Search *search);
