/* status.h: how each backend stands, for `mcp list`, `doctor` and the HTTP routes. Secrets are masked.
 *
 * A state is the newest that any process has seen, for any user: docs/backends.md has the rule.
 *
 * Threads: any. It reads the store, for what other processes have seen. */
#pragma once
#include "ingest/ingest.h"
#include "store/tables/listings.h"

typedef enum {
    STATUS_STARTING, /* it has not listed yet */
    STATUS_INDEXING, /* its vectors are on their way */
    STATUS_READY,
    STATUS_DOWN,
    STATUS_SIGN_IN,
    STATUS_FAILED, /* adding it in the background failed, and it is not registered */
    STATUS_DISABLED,
    STATUS_OVERRIDDEN,    /* the file, or this project, has a server of that name */
    STATUS_OTHER_PROJECT, /* it is served in another folder */
} StatusState;

typedef struct {
    ServerSpec *spec;
    StatusState state;
    Server *server; /* NULL unless it is served here */
    bool in_file;
    bool concealed;      /* set it for a reader who does not own the backend: see service/ownership.h */
    char *project;       /* or NULL */
    char *error;         /* or NULL */
    char *stderr_tail;   /* or NULL */
    gint64 listed_at;    /* 0 if it never has */
    gint64 seen_at;      /* when it was last seen to be in this state; 0 if that does not apply */
    bool for_some;       /* only the users among `troubles` have met with this state */
    GPtrArray *troubles; /* of StoredStatus: the users whose own last attempt failed, newest first; or NULL */
} Status;

typedef struct {
    const char *user; /* how it stands for this user alone, with their own listings */
    bool for_no_user; /* the same for callers with no user. With neither, every user's attempts count */
    const char *id;   /* NULL: every server */
    bool one_owner;   /* only those of `tier` and `owner` */
    Tier tier;
    const char *owner;
} StatusQuery;

/* Of Status: those served, in catalog order; then the other registrations; then those being added. */
GPtrArray *ingest_statuses(Ingest *self, const StatusQuery *query);

const char *status_state_name(StatusState state);
/* Those that are neither hidden, held nor set aside. */
size_t status_tool_count(const Status *self);
/* Writes its members into an open JSON object. */
void status_write(const Status *self, GString *out);
/* The same for each, as the member "backends". */
void statuses_write(const GPtrArray *statuses, GString *out);

/* Lists every backend again, stopped commands too. */
void ingest_refresh_all(Ingest *self, const char *user);
/* Waits until no backend is being listed or indexed; a model's download is not waited for. False at the
 * deadline. */
bool ingest_settle(Ingest *self, Deadline deadline);
