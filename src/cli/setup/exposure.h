/* exposure.h: the tools that hosts must go on seeing by name: those for which a host has a rule that allows
 * or asks, and those that come with an app. */
#pragma once
#include "cli/setup/plan.h"

typedef struct {
    GPtrArray *globs;    /* of tools' ids, for the `expose` setting */
    GPtrArray *servers;  /* the PlannedServer of each glob */
    GPtrArray *renames;  /* a line for each rule that the user has to rename */
    GPtrArray *approved; /* exposed names that our own entry can allow, as the old entries did */
} Exposure;

/* For what moves out of one file. Before the check, it takes each rule at its word. */
Exposure exposure_for(const SetupPlan *plan, const PlannedFile *file);
void exposure_clear(Exposure *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exposure, exposure_clear)
