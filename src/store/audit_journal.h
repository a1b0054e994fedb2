/* audit_journal.h: audit records on their way to the store, in files under the state folder.
 *
 * Appending is one write(2), so it costs a call next to nothing, needs no store, and outlasts the process.
 * A file is locked while its process appends to it. After that anyone may deliver it to the store and delete
 * it, which is all the recovery that a crash needs. Delivering a line twice does nothing.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

typedef struct AuditJournal AuditJournal;

AuditJournal *audit_journal_new(Store *store); /* touches no file yet */
void audit_journal_free(AuditJournal *self);

/* `line` is from audit_line_write. */
bool audit_journal_append(AuditJournal *self, const GString *line, GError **error);
/* Lets go of the current file, so that it can be delivered. */
void audit_journal_release(AuditJournal *self);
/* In its place while the store fails: forces the file to the disk, and lets go of it only once it is large.
 */
void audit_journal_sync(AuditJournal *self);

typedef enum {
    JOURNALS_RELEASED,
    JOURNALS_ALL, /* for a reader, who should see the latest records too */
} JournalChoice;

/* Delivers the files of every process that has this state folder and store, oldest first. */
bool audit_journals_deliver(Store *store, JournalChoice choice, int wait_ms, GError **error);
gint64 audit_journals_size(const Store *store); /* in bytes */
