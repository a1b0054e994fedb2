/* redact.h: hides known values in a text, also where the text has escaped them or cut them short. */
#pragma once

/* `text` with "***" for each stretch that spells one of `values`: as it is, or with the escapes of URLs,
 * forms, JSON, string literals or HTML, once or twice over. NULL gives NULL. The caller frees it. */
char *redact(const char *text, char *const *values);
