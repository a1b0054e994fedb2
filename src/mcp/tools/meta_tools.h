/* meta_tools.h: the four tools that a host sees, and the instructions that tell its model to use them. */
#pragma once
#include "mcp/request.h"

/* Under 2,048 characters, where a host may cut them. The caller frees them. */
char *meta_tools_instructions(const Scope *scope);

bool meta_tools_has(const char *name);
/* The member "tools", with these four alone. It reads only the request's revision and session. */
bool meta_tools_list(HostRequest *request, GString *out);

/* `tools/list` and `tools/call`; see MethodFunc. */
bool meta_tools_list_with_exposed(HostRequest *request, GString *out);
bool meta_tools_call(HostRequest *request, GString *out);
