/* stdio_output.h: standard output, shared by the threads that answer one host, which may stop reading.
 *
 * Threads: any. Lines never interleave, and one that has been begun is finished unless the output is closed.
 */
#pragma once
#include "base/cancel.h"

#define WAIT_FOR_EVER (-1.0)

typedef struct StdioOutput StdioOutput;

/* Requests `gone` once nothing more can be written. */
StdioOutput *stdio_output_new(Cancel *gone);
void stdio_output_free(StdioOutput *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StdioOutput, stdio_output_free)

/* False if the output is closed, or if the host read nothing for `patience` seconds while the line waited for
 * its turn. Then none of it was sent. */
bool stdio_output_send(StdioOutput *self, const GString *line, double patience);
/* A write that is still blocked then closes the output, so that a host cannot keep us from exiting. */
void stdio_output_close_at(StdioOutput *self, Deadline deadline);
