/* toml.h: a TOML file as JSON text, so that one set of readers serves both. toml++ does the parsing, which
 * makes toml.cpp the one file in C++.
 *
 * Threads: any. */
#pragma once
#include "base/error.h"

/* Members keep the file's order, and their lines as far as that allows. On failure, sets `line` to that of
 * the cause. */
GString *toml_to_json(const char *text, size_t size, int *line, GError **error);

/* Sets `lines[n]` for each line, from 0, that holds a header or a value at or under `keys`. */
void toml_mark_lines(const char *text, const char *const *keys, bool *lines, size_t count);
