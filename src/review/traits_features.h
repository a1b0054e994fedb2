/* traits_features.h: a tool's words as the features that the traits classifier weighs. Training reads these
 * same features from bench/review_catalog.c, so they are defined nowhere else.
 *
 * Threads: any. */
#pragma once
#include "catalog/tool.h"

#define WORD_CLASSES_FILE "/models/governance-words.txt"

/* Features that decide by themselves, whatever was learnt. */
#define FEATURE_RUNS_CODE "runs-code"         /* it says that it runs the caller's command or program */
#define FEATURE_FREE_INPUT "free-input"       /* SQL, GraphQL, a command or an HTTP method of the caller's */
#define FEATURE_DELETES "deletes"             /* by the verb in its name, or by giving a file new content */
#define FEATURE_WARNS "t:#warning"            /* of loss, anywhere in its description */
#define FEATURE_STATES_CHANGE "states-change" /* a verb that it leads with changes something */

/* A set of strings, which the caller frees. */
GHashTable *traits_features(const Tool *tool);
