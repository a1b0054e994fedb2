/* param_headers.h: the arguments that a modern HTTP backend also wants as headers, by `x-mcp-header`. */
#pragma once
#include "base/json/span.h"

/* False if the schema misuses the keyword, in which case the tool must not be offered. */
bool param_headers_check(Span input_schema);
void param_headers_add(GStrvBuilder *headers, Span input_schema, Span arguments);
