/* explain.h: why the local classifier chose as it did, for `switchboard route --explain`. */
#pragma once
#include "frontdoor/door.h"

/* Writes nothing unless the local classifier answered. */
void route_explanation_write(GString *out, const char *key, const RouteDecision *decision);
/* The same as tables for a terminal. The caller frees it. */
char *route_explanation_text(const RouteDecision *decision);
