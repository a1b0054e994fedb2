/* llm_prompt.h: what the front door says to an LLM. Every result is the caller's to free.
 *
 * The system half and the schema are a prefix that the provider can cache, so they are built from the table
 * alone. All that differs between callers is in the user half. */
#pragma once
#include "frontdoor/menu.h"

#define PROMPT_TOOL "route"
#define PROMPT_TOOL_DESCRIPTION "Name the preset that should run the request, and say why."

enum { MAX_ROUTED_CHARS = 2000 }; /* of a request: the rest decides nothing but a directive */

char *prompt_system(const Presets *table, bool with_sources);
char *prompt_schema(const Presets *table);
/* `earlier_directives` may be NULL. */
char *prompt_user(const Menu *menu, char *const *earlier_directives, const char *request);
