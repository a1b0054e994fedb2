/* route_suite.h: the two files of a front-door suite. docs/front-door.md gives their form. */
#pragma once
#include "catalog/catalog.h"
#include "encoder/loader.h"

typedef struct {
    char *id, *kind, *request, *user, *preset;
    char *channel, *source; /* or NULL */
    GStrv also;             /* other sources that it would be true to name */
} ReplayCase;

/* At least one ReplayCase, each expecting a preset of `table`. */
GPtrArray *replay_cases_read(const char *path, const Presets *table, GError **error);
/* With every head and tool cached. The config's own servers take no part. */
Catalog *replay_sources_read(const char *path, const Config *config, const ModelSet *models, GError **error);
