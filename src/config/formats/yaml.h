/* yaml.h: a YAML file as JSON text, so that one set of readers serves both. */
#pragma once
#include "base/error.h"

/* Each value stays on the line that it had. On failure, sets `line` to that of the cause. */
GString *yaml_to_json(const char *text, size_t size, int *line, GError **error);

typedef struct {
    bool found;
    size_t first_line, last_line, column; /* from 0 */
} YamlPlace;

/* As the last of `keys`, it stands for the first member. */
#define YAML_ANY_KEY "\x01"
/* The lines of the member that `keys` lead to, through block mappings alone. */
YamlPlace yaml_find(const char *text, const char *const *keys);
