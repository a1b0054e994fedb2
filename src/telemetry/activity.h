/* activity.h: one project's recorded searches, calls and route decisions, a page at a time and newest first.
 *
 * Threads: any; it reads the store. */
#pragma once
#include "store/engine/sql.h"
#include "telemetry/event.h"

/* What makes a search a miss, in microseconds. */
#define CALL_GRACE (30 * G_TIME_SPAN_SECOND) /* a host's model needs a moment to make the call */
#define AGAIN_WITHIN (5 * G_TIME_SPAN_MINUTE)

/* Members that are NULL or 0 do not narrow it. */
typedef struct {
    const char *kind; /* "search", "call" or "route" */
    const char *user, *server, *tool;
    /* A recorded outcome, or one of "missed", "blocked", "never_called", "asked_again" and "failed". */
    const char *outcome;
    const char *text; /* in the request, the steps or the tool's id */
    gint64 id;
    const char *before; /* the `next` of an earlier page */
} ActivityQuery;

/* Writes "entries" and, if there are more, "next" into an open JSON object. */
bool activity_write(Store *store, const ActivityQuery *query, GString *out, GError **error);

/* Writes how often a tool was offered, and how its calls ended, as the member "use". */
void activity_write_use(Sql *sql, const char *project, const char *tool_id, GString *out);
/* Writes a row's `blocked` column, which may be NULL, as that member. */
void activity_write_blocked(GString *out, const char *column);
