/* suggest_ids.h: what a caller may have meant by a tool id that does not exist. */
#pragma once
#include "backend/backends.h"
#include "catalog/gate.h"

/* Up to three ids, the nearest first and joined by commas, of tools that the caller could call. NULL if none
 * is near. The caller frees it. */
char *suggest_tool_ids(Backends *backends, const Scope *scope, const char *wanted);
