/* core_limiter.h: bounds model work to the processor's cores, and lets searches go before indexing.
 *
 * Ownership: one CoreLimiter serves every network of a process, and outlives them.
 * Threads:   any. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef enum { PRIORITY_SEARCH, PRIORITY_INDEX } Priority;

typedef struct CoreLimiter CoreLimiter;
typedef struct Workspace Workspace;

CoreLimiter *core_limiter_new(unsigned count);
void core_limiter_free(CoreLimiter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CoreLimiter, core_limiter_free)

/* One part of a job, a few milliseconds long. It has `workspace` to itself. */
typedef bool (*CoreTask)(void *job, size_t part, Workspace *workspace, GError **error);

/* Runs parts 0 to `parts` - 1 on the calling thread and on any idle cores, and returns when all
 * have ended. The first failure stops the rest. */
bool core_limiter_run(CoreLimiter *self, Priority priority, CoreTask task, void *job, size_t parts,
                      GError **error);

/* The cores that a job would get now. Dividing it further would only stream the weights more often. */
unsigned core_limiter_for_one_job(CoreLimiter *self);
