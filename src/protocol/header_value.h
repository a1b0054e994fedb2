/* header_value.h: any text as the value of an `Mcp-Name` or `Mcp-Param-*` header. The caller frees results.
 */
#pragma once

char *header_value_encode(const char *text);
/* NULL if it claims to be Base64 and is not. */
char *header_value_decode(const char *value);
