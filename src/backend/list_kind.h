/* list_kind.h: the lists that a backend gives in pages. */
#pragma once
#include "base/bounds.h"

#include <stddef.h>

typedef struct {
    const char *capability, *method;
    const char *member; /* of the result, which holds the items */
    const char *key;    /* of an item, which tells it from the others */
    size_t max_bytes;
} ListKind;

/* All but the first are kept for each user, hence their lower limit. */
#define LIST_TOOLS (&(const ListKind){"tools", "tools/list", "tools", "name", MAX_MESSAGE_BYTES})
#define LIST_RESOURCES (&(const ListKind){"resources", "resources/list", "resources", "uri", 8 << 20})
#define LIST_TEMPLATES \
    (&(const ListKind){"resources", "resources/templates/list", "resourceTemplates", "uriTemplate", 8 << 20})
#define LIST_PROMPTS (&(const ListKind){"prompts", "prompts/list", "prompts", "name", 8 << 20})
