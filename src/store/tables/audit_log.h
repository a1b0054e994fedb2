/* audit_log.h: who did what, when, and with what outcome. docs/audit.md lists the actions.
 *
 * A change to the store adds its record in its own transaction. All else goes through audit/audit.h. Records
 * go only by their age: neither a user's removal nor a restore deletes one.
 *
 * Ownership: the structs borrow their strings.
 * Threads:   any. */
#pragma once
#include "base/json/span.h"
#include "store/engine/sql.h"

/* Of a call that has been sent, until its record is written again with the real outcome. */
#define AUDIT_STARTED "started"

typedef struct {
    /* "user", "service", "run", "anonymous", "admin" or "config". If it is NULL, the actor is the account
     * that runs this command. */
    const char *kind;
    const char *name, *token_id, *channel, *preset, *address; /* each may be NULL */
} AuditActor;
/* Has it borrow from `strings` instead. */
void audit_actor_copy_strings(AuditActor *self, GStringChunk *strings);

/* Only `action` is required. No member may hold a secret, a result or a request's text. */
typedef struct {
    AuditActor actor;
    const char *action;
    const char *outcome; /* NULL: "ok" */
    const char *target, *reason;
    const char *details, *arguments; /* JSON objects */
    const char *id;                  /* NULL: a new one */
    gint64 at;                       /* 0: now */
    gint64 micros;                   /* that it took; 0 if that does not apply */
} AuditRecord;

void audit_log_add(Sql *sql, const AuditRecord *record);

/* For an action that commits nothing in which its record could travel. The record, which needs an `id`, is
 * stored as started, whatever the setting `audit` says; if that fails, the action must not be taken. */
bool audit_log_begin(Store *store, const AuditRecord *record, GError **error);
void audit_log_settle(Store *store, const AuditRecord *record, bool done);

/* Appends a record as one line, which audit_log_add_lines can store later. `project` may be NULL. */
void audit_line_write(GString *out, const AuditRecord *record, const char *project);
/* Adding a line again does nothing. Returns the number of whole lines that were no record. */
guint audit_log_add_lines(Sql *sql, const char *text, size_t size);

/* Deletes some of the records that every project has had for long enough. False if more are due. */
bool audit_log_expire(Sql *sql, const char *project, gint64 retention, gint64 now);

/* Members that are NULL or 0 do not narrow it. */
typedef struct {
    const char *actor, *token_id, *outcome;
    const char *action, *target; /* each also matches what goes on after a dot */
    gint64 since, until;         /* the first is included, and the second is not */
    gint64 after, before;        /* values of `seq`; neither is included */
    const char *project;         /* the arguments of other projects' calls are left out */
    bool newest_first;
    guint limit; /* required. A page also ends at a few megabytes */
} AuditQuery;

typedef struct {
    GPtrArray *records; /* of JSON text, each on one line */
    gint64 last_seq;    /* of the last of them; 0 if there is none */
    bool more;
} AuditPage;
void audit_page_clear(AuditPage *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AuditPage, audit_page_clear)

bool audit_log_read(Store *store, const AuditQuery *query, AuditPage *page, GError **error);
