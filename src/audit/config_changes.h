/* config_changes.h: the audit records for a config file that has been read. Who edited it is not ours to
 * know, so their actor is the file. */
#pragma once
#include "audit/repeats.h"
#include "config/config.h"

/* `before` is NULL at a start, whose one record names all the servers. `audits` is whether auditing goes on.
 */
void config_changes_visit(const Config *before, const Config *config, bool audits, RecordFunc keep,
                          void *data);
