/* replay.h: `switchboard eval` on a front-door suite. It needs no store, and starts no backend. */
#pragma once
#include "cli/command.h"

/* Whether the first case in the file expects a `preset`. */
bool replay_recognises(const char *cases_path);
/* The invocation's two arguments are the sources and the cases. */
bool replay_run(const Invocation *invocation, GError **error);
