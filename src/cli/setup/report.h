/* report.h: what `setup` tells the user. Names come from files and servers, so every line is made safe to
 * show. */
#pragma once
#include "cli/setup/plan.h"

/* One line on standard output, with the home folder as ~. */
void report_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Each chosen file's entries, and what becomes of them. */
void report_plan(const SetupPlan *plan);
/* The rules that the user has to rename. */
void report_renames(const SetupPlan *plan);
/* A project's entries in full, for the user to judge. False if it has none. */
bool report_untrusted(const SetupPlan *plan);
