/* explain.h: a search's reasoning as JSON. docs/routing.md describes its members. */
#pragma once
#include "router/plan.h"

char *explain_plan(const Plan *plan, const Answer *answer);
