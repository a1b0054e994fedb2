/* process.h: a command backend's process, in a process group that cannot outlive us.
 *
 * The group's leader is a shell that waits for a pipe to close, and then ends the group. It starts first, so
 * there is no moment at which `kill -9` of the router would leave a child behind. PR_SET_PDEATHSIG would miss
 * grandchildren, and fire when the spawning thread ends. Those that leave the group are found by
 * descendants.h.
 *
 * Threads: one at a time. */
#pragma once
#include "backend/transport/container.h"
#include "backend/transport/descendants.h"
#include "config/spec.h"

typedef struct {
    GPid pid, leader; /* `pid` is 0 once it has been reaped */
    int status;
    int input, output, errors; /* non-blocking */
    int lifeline;
    ProcessTag tag;      /* none if its daemons are to be kept */
    Container container; /* the same */
} Process;

bool process_start(Process *self, const ServerSpec *spec, GError **error);
/* Whether it has ended, by the deadline at the latest. */
bool process_ended(Process *self, Deadline deadline);
/* "exited with status 1", once it has ended. */
char *process_describe_end(const Process *self);
/* Closes its input, then sends the group TERM, then KILL. Takes little more than a second, and
 * then whatever its container's engine needs. */
void process_stop(Process *self);
/* Of those started and not yet stopped. Any thread may ask. */
int process_count(void);
