/* stderr_tail.h: the end of what a backend has written to standard error.
 *
 * Threads: any. */
#pragma once
#include "config/spec.h"

typedef struct StderrTail StderrTail;

StderrTail *stderr_tail_new(void);
void stderr_tail_free(StderrTail *self);

void stderr_tail_reset(StderrTail *self);
void stderr_tail_append(StderrTail *self, const char *data, size_t size);
/* At most `max_bytes` of whole lines, printable and with the backend's secrets masked. NULL if there is none.
 */
char *stderr_tail_text(StderrTail *self, const ServerSpec *spec, size_t max_bytes);
