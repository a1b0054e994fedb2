/* toml.h: a TOML file as JSON text, so that one set of readers serves both. toml++ does the parsing, which
 * makes toml.cpp the one file in C++.
 *
 * Threads: any. */
#pragma once
#include "base/error.h"

/* Members keep the file's order, and their lines as far as that allows. On failure, sets `line` to that of
 * the cause. */
GString *toml_to_json(const char *text, size_t size, int *line, GError **error);

/* For the members of `parent` whose keys are in the set `names`: sets `lines[n]`, for each line from 0 that
 * holds a header or a value of one, to a number above 0 that is that member's alone. */
void toml_mark_lines(const char *text, const char *const *parent, GHashTable *names, guint *lines,
                     size_t count);
