#include "mcp/results/reader.h"

#define MAX_READERS 4
#define WAIT_SECONDS 30
#define RETRY_SECONDS 0.01

static bool take_turn(ResultReader *self, GError **error) {
    Budget *budget = self->call->budget;
    for (Deadline deadline = deadline_in(WAIT_SECONDS); budget && !self->has_turn;) {
        int readers = atomic_load(&budget->result_readers);
        if (readers < MAX_READERS)
            self->has_turn = atomic_compare_exchange_weak(&budget->result_readers, &readers, readers + 1);
        else if (deadline_passed(deadline))
            return fail(error, SB_ERROR_LIMIT, "Too many queries are running (%d). Try again shortly.",
                        MAX_READERS);
        else if (!cancel_sleep(self->call->cancel, deadline_in(RETRY_SECONDS)))
            return fail(error, SB_ERROR_CANCELLED, "The query was cancelled.");
    }
    return true;
}

static void unload(ResultReader *self) {
    g_clear_pointer(&self->kept, kept_free);
    g_clear_pointer(&self->handle, g_free);
    g_clear_pointer(&self->result, g_free);
}

bool result_reader_load(ResultReader *self, const char *handle, GError **error) {
    if (self->result && g_str_equal(self->handle, handle))
        return true;
    unload(self);
    self->handle = g_strdup(handle);
    self->kept = kept_open(self->service, self->call->identity, handle, error);
    self->result = self->kept && take_turn(self, error) ? kept_read_whole(self->kept, error) : NULL;
    return self->result;
}

void result_reader_clear(ResultReader *self) {
    unload(self);
    if (self->has_turn)
        atomic_fetch_sub(&self->call->budget->result_readers, 1);
}
