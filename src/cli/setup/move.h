/* move.h: carries out a plan. The store comes first and hosts' files last, so that at any moment each server
 * is in its host's file, in Switchboard, or in both. */
#pragma once
#include "cli/setup/journal.h"
#include "cli/setup/plan.h"

/* Tries each edit in memory, and keeps the entries of a file that cannot take it. */
void move_rehearse(SetupPlan *plan);
/* Whether anything is out of date: a file, or what a registered server is denied. */
bool move_is_due(const SetupPlan *plan, const Journal *journal);
/* Registers the servers that move, and brings the others' restrictions up to date. */
bool move_servers(SetupPlan *plan, Service *service, Journal *journal, GError **error);
/* Exposes tools, and edits the hosts' files. False if any file failed; it has said why. */
bool move_entries(SetupPlan *plan, Journal *journal);
