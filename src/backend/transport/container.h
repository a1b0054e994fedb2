/* container.h: ends the container of a backend that is `docker run` or `podman run`.
 *
 * A container is a child of its engine, so killing the command leaves it running unless it heeds the end of
 * its input or TERM, and a first process without a handler ignores TERM. So the container gets a random
 * label, and a shell waits for a pipe to close and then has the engine kill whatever bears that label. The
 * shell has a process group of its own, so it outlasts the backend's and also `kill -9` of the router.
 * `--name` and
 * `--cidfile` would clash with the user's own, and `--init` would break images that have one.
 *
 * Threads: one at a time. */
#pragma once
#include "base/sync.h"

typedef struct {
    GPid watcher; /* 0 if the command starts no container */
    int lifeline, output;
} Container;

/* Gives the command to run in place of `argv`: a labelled one if it starts a container, else a copy. `env`
 * and `folder` are the command's, since they choose the engine. */
GStrv container_watch(Container *self, char *const *argv, GStrv env, const char *folder, GError **error);
/* After the command has ended. It waits a few seconds at most for the engine. */
void container_end(Container *self);
