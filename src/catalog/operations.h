/* operations.h: the jobs inside a tool that does several, chosen by an argument such as `action`.
 *
 * Threads: any. */
#pragma once
#include "catalog/tool.h"

enum { MAX_OPERATIONS = 24 };

typedef struct {
    char *name;        /* as the schema spells it */
    char *description; /* what the definition says of it alone; may be empty */
} Operation;

/* An array of Operation, for g_array_unref(). Empty for a tool that does one job. */
GArray *operations_of(const Tool *tool);
