/* features.h: the evidence on whether one tool does what one phrase asks.
 *
 * No feature compares a candidate with its rivals, so its fit stays true when they are withheld, down or
 * excluded, and means the same in a catalog of five tools and one of thousands. */
#pragma once
#include "router/candidates.h"
#include "router/naming.h"

/* The name of each, as --explain and models/ranker.json spell it. */
const char *feature_name(Feature feature);

/* Fills in the features of every candidate of `search`. `models` may be NULL. */
void features_measure(Search *search, const Scope *scope, const ModelSet *models);
