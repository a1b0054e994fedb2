#include "protocol/revision.h"

#include <glib.h>

static const char *const names[] = {"unknown",    "2024-11-05", "2025-03-26",
                                    "2025-06-18", "2025-11-25", "2026-07-28"};

Revision revision_parse(const char *name) {
    for (Revision revision = REVISION_2024_11_05; revision <= REVISION_MODERN; revision++)
        if (g_strcmp0(name, names[revision]) == 0)
            return revision;
    return REVISION_UNKNOWN;
}

const char *revision_name(Revision revision) {
    return names[revision];
}
