/* repeats.h: counts records that are alike, so that a flood of refusals cannot fill the disk.
 *
 * Threads: any. */
#pragma once
#include "base/sync.h"
#include "store/tables/audit_log.h"

enum { REPEAT_SECONDS = 60, MAX_REPEAT_KINDS = 1000 };

typedef struct Repeats Repeats;
typedef void (*RecordFunc)(const AuditRecord *record, void *data);

Repeats *repeats_new(void);
void repeats_free(Repeats *self);

/* False for the first of its kind in REPEAT_SECONDS, which is the caller's to keep. Past MAX_REPEAT_KINDS,
 * records are alike if their action and outcome are. */
bool repeats_count(Repeats *self, const AuditRecord *record);
/* Forgets the kinds whose time is up at `now`, and gives a record for each that was repeated. */
void repeats_settle(Repeats *self, Deadline now, RecordFunc keep, void *data);
