/* resources.h: backends' resources, prompts and completions. A prompt is named "server.name", like a tool. A
 * URI is kept, since it also appears inside results, unless it is another server's too: then it is listed as
 * "switchboard:server:URI". Each function is a MethodFunc. */
#pragma once
#include "mcp/request.h"

bool resources_list(HostRequest *request, GString *out);
bool resources_list_templates(HostRequest *request, GString *out);
bool resources_read(HostRequest *request, GString *out);
bool prompts_list(HostRequest *request, GString *out);
bool prompts_get(HostRequest *request, GString *out);
bool completion_complete(HostRequest *request, GString *out);
