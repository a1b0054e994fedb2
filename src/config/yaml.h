/* yaml.h: a YAML file as JSON text, so that one set of readers serves both. */
#pragma once
#include "base/error.h"

/* Each value stays on the line that it had. On failure, sets `line` to that of the cause. */
GString *yaml_to_json(const char *text, size_t size, int *line, GError **error);
