/* audit.h: records what a running router is asked to do. Unlike telemetry it drops nothing: a record is in
 * the journal (store/audit_journal.h) before its function returns, and a thread takes it on to the store.
 *
 * While auditing is off, the functions that record do nothing, and succeed.
 *
 * Threads: any. Only if the journal cannot be written does a record wait for the store. */
#pragma once
#include "config/config.h"
#include "store/tables/audit_log.h"

typedef struct Audit Audit;

/* `by_default` holds unless the config says otherwise. It borrows `store`. */
Audit *audit_new(Store *store, const Config *config, bool by_default);
/* False if its thread is stuck in a frozen store, which it then goes on using. No record is lost by that. */
bool audit_close(Audit *self) G_GNUC_WARN_UNUSED_RESULT;

/* Takes up the settings of the config that is now in force, and records how it differs from the one before.
 * One thread at a time. */
void audit_config_loaded(Audit *self, const Config *config);

/* False, after a warning, if the record could not be kept. */
bool audit_record(Audit *self, const AuditRecord *record);
/* For what a stranger or a runaway agent can cause at will. The first is recorded at once, and those like it
 * in the next minute become one record that counts them. */
void audit_record_repeated(Audit *self, const AuditRecord *record);

/* A call to a backend, which is recorded before it is sent and again when it ends. Begin with a zeroed one,
 * and fill in the record's actor, action and target. */
typedef struct {
    AuditRecord record;
    gint64 began; /* monotonic */
    char id[32];
    char *arguments;
} AuditedCall;

/* Keeps them if the config asks for it, without secrets. `spec` may be NULL. */
void audit_call_arguments(Audit *self, AuditedCall *call, const ServerSpec *spec, Span arguments);
/* If this fails, the call must not be sent. */
bool audit_call_start(Audit *self, AuditedCall *call) G_GNUC_WARN_UNUSED_RESULT;
/* Also for one that was refused, and so never started. `reason` may be NULL. */
void audit_call_end(Audit *self, AuditedCall *call, const char *outcome, const char *reason);

/* Whether records are waiting in the journal because the store does not take them. */
bool audit_is_held_up(Audit *self);
