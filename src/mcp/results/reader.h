/* reader.h: reads kept results whole for one call, within what hosts may make this process hold.
 *
 * Ownership: borrows the call. From its first read until it is cleared, it holds one of a few turns.
 * Threads:   one at a time. */
#pragma once
#include "mcp/results/kept.h"
#include "mcp/tools/invoke.h"

/* Set `service` and `call`, and zero the rest. */
typedef struct {
    Service *service;
    const ToolCall *call;
    Kept *kept; /* the latest that was read */
    char *handle, *result;
    bool has_turn;
} ResultReader;

/* Fills `kept` and `result`. The same handle again costs nothing. */
bool result_reader_load(ResultReader *self, const char *handle, GError **error);
void result_reader_clear(ResultReader *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ResultReader, result_reader_clear)
