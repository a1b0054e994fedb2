/* ownership.h: who may be told why a backend fails.
 *
 * What a failing backend writes can hold any secret that it knows, in forms that no masking covers. So its
 * output, command line and URL are for its owner, and everyone else is told only its state. */
#pragma once
#include "catalog/scope.h"

/* `token_id` is NULL for a caller who needed none. */
bool caller_owns(const Caller *caller, const char *token_id, const ServerSpec *spec);
