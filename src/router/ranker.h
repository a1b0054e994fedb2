/* ranker.h: weighs a candidate's features into its fit: the log odds that it does the job, against "nothing
 * does". The weights are models/ranker.json, from training/ranker.py.
 *
 * Threads: immutable. */
#pragma once
#include "router/candidates.h"

typedef struct Ranker Ranker;

Ranker *ranker_new(void);
void ranker_free(Ranker *self);

/* Sets each candidate's fit from its features, its name, its age and any advice, and sorts by it. */
void ranker_sort(const Ranker *self, Search *search);
