/* core_limiter.h: bounds model work to the processor's cores, and lets searches go before indexing.
 *
 * Ownership: one Cores serves every network of a process, and outlives them.
 * Threads:   any. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef enum { PRIORITY_SEARCH, PRIORITY_INDEX } Priority;

typedef struct Cores Cores;
typedef struct Workspace Workspace;

Cores *cores_new(unsigned count);
void cores_free(Cores *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cores, cores_free)

/* One part of a job, a few milliseconds long. It has `workspace` to itself. */
typedef bool (*CoresTask)(void *job, size_t part, Workspace *workspace, GError **error);

/* Runs parts 0 to `parts` - 1 on the calling thread and on any idle cores, and returns when all
 * have ended. The first failure stops the rest. */
bool cores_run(Cores *self, Priority priority, CoresTask task, void *job, size_t parts, GError **error);

/* The most cores that one job runs on. */
unsigned cores_for_one_job(const Cores *self);
