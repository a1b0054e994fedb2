/* spawn.h: starts a program without a fork. GLib forks to set a process group, and a fork copies the map of
 * every index and thread: with many backends, that was most of the time of starting them.
 *
 * Threads: any. */
#pragma once
#include "backend/transport/descendants.h"

typedef struct {
    char *const *argv;  /* the program is looked for in the PATH of `env` */
    char *const *env;   /* all of it */
    const char *folder; /* NULL for ours */
    GPid group;         /* to join; 0 to lead a new one */
    ProcessTag tag;
    /* Where to put our ends of pipes to its three streams. One that is NULL gets /dev/null. */
    int *input, *output, *errors;
} Spawn;

/* The caller reaps it. 0 on failure, which is SB_ERROR_NOT_FOUND if there is no such program. */
GPid spawn_program(const Spawn *spawn, GError **error);
