/* write_arguments.h: arguments that make a reading tool write. Servers mark a tool read-only for what it does
 * to their own subject, such as a web page, even if it will also save its result to any file that is named.
 *
 * Threads: any. */
#pragma once
#include "catalog/tool.h"

/* The name of an argument, at any depth, that gives somewhere to write or asks for a write; NULL if there is
 * none. It errs towards finding one, since that only costs the caller an `invoke`. The caller frees it. */
char *write_argument_find(const Tool *tool, Span args);
