/* yaml.h: a YAML file as JSON text, so that one set of readers serves both. */
#pragma once
#include "base/error.h"

/* Each value stays on the line that it had. On failure, sets `line` to that of the cause. */
GString *yaml_to_json(const char *text, size_t size, int *line, GError **error);

typedef struct {
    char *key;
    size_t first_line, last_line, column; /* from 0 */
} YamlPlace;

/* Of YamlPlace: the members of the mapping that `parent` leads to, through block mappings alone. */
GArray *yaml_members(const char *text, const char *const *parent);
