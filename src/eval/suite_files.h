/* suite_files.h: the two kinds of file in a suite: cases, one on each line, and servers. */
#pragma once
#include "base/json/span.h"

/* Makes one item of a row, or fails. `line` counts from 1, and is 0 for a server. */
typedef void *(*SuiteRowReader)(Span row, size_t line, const void *context, GError **error);

/* JSON Lines, in which blank lines and those that start with // are skipped. Errors name file and line. */
GPtrArray *suite_read_cases(const char *path, SuiteRowReader read, const void *context,
                            GDestroyNotify free_item, GError **error);
/* An object with a list of "servers". */
GPtrArray *suite_read_servers(const char *path, SuiteRowReader read, const void *context,
                              GDestroyNotify free_item, GError **error);
/* The "id" and "kind" that every case has, with their defaults. The caller frees them. */
void suite_name_case(Span row, size_t line, char **id, char **kind);
