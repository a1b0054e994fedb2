/* ranker.h: weighs a candidate's features twice: into its fit, which says which candidate is best, and then
 * into its odds, which say whether that one does the job at all. Kept apart, since naming a service says much
 * about which tool is meant and nothing about whether it exists. The weights are models/ranker.json, from
 * training/ranker.py.
 *
 * Threads: immutable. */
#pragma once
#include "router/candidates.h"

typedef struct Ranker Ranker;

Ranker *ranker_new(void);
void ranker_free(Ranker *self);

/* Sets each candidate's fit and odds from its features, its name, its age and any advice, and sorts by fit.
 */
void ranker_sort(const Ranker *self, Search *search);
