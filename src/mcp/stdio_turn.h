/* stdio_turn.h: lets threads take turns to read standard input, one at a time, as input arrives.
 *
 * Threads: any. A turn is passed on by the thread that has it, and it orders the holders' memory. */
#pragma once
#include "base/error.h"

typedef struct StdioTurn StdioTurn;

StdioTurn *stdio_turn_new(GError **error);
/* Once no thread waits. */
void stdio_turn_free(StdioTurn *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StdioTurn, stdio_turn_free)

/* Waits until it is this thread's turn, and there is something to read. False once it has been ended. */
bool stdio_turn_await(StdioTurn *self);
/* With `more` false, nobody gets another turn. Returns whether anybody will. */
bool stdio_turn_pass(StdioTurn *self, bool more);
/* Sends every waiting thread home, now and later. */
void stdio_turn_end(StdioTurn *self);
