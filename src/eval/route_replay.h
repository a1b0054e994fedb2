/* route_replay.h: `switchboard eval` on a front-door suite. It needs no store, and starts no backend. */
#pragma once
#include "base/error.h"

/* Whether the first case in the file expects a `preset`. */
bool replay_recognises(const char *cases_path);

typedef struct {
    const char *config_path; /* NULL for the default file */
    const char *sources_path, *cases_path;
    bool json;
} ReplayOptions;

bool replay_run(const ReplayOptions *options, GError **error);
