/* prerequisites.h: the tools that a chosen tool depends on, as its own definition tells.
 *
 * Either its text names one ("call list_tables first"), or a required argument is an id or a reference that a
 * sibling finds. Only tools of the same server are considered. */
#pragma once
#include "catalog/gate.h"

enum { MAX_PREREQUISITES = 2 };

typedef struct {
    const Tool *tool;
    char *why; /* the caller frees it */
} Prerequisite;

/* Returns how many it wrote; each may be offered. An id that `request` already gives needs no tool. */
size_t prerequisites_of(const Scope *scope, const Server *server, const Tool *tool, const char *request,
                        Prerequisite found[MAX_PREREQUISITES]);
