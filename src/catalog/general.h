/* general.h: tools that do whatever they are told in some language, and so may do a job that no tool names.
 */
#pragma once
#include "catalog/tool.h"

typedef enum {
    GENERAL_NONE,
    GENERAL_SHELL,  /* a command line on the machine, and so of use whichever service is meant */
    GENERAL_SCRIPT, /* a command or code for its own service */
    GENERAL_SQL,
    GENERAL_API, /* any HTTP or GraphQL request to its service */
} GeneralKind;

typedef struct {
    const Tool *tool;
    GeneralKind kind;
} GeneralTool;

GeneralKind general_kind(const Tool *tool);
