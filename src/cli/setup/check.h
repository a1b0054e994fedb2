/* check.h: starts each server that is to move, as Switchboard would, and keeps with its host any that does
 * not list its tools. */
#pragma once
#include "cli/setup/plan.h"

/* Gives up on the rest once none has answered for `patience` seconds. It prints a line for each. */
void check_servers(SetupPlan *plan, Store *store, double patience);
