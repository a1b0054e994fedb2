#include "mcp/budget.h"

#include "mcp/limits.h"

bool reservation_resize(Reservation *self, size_t bytes) {
    size_t counted = bytes > SMALL_MESSAGE_BYTES ? bytes : 0;
    if (counted == self->counted)
        return true;
    size_t limit = MAX_HELD_BYTES + (bytes <= ORDINARY_MESSAGE_BYTES ? ORDINARY_RESERVE_BYTES : 0);
    size_t held = atomic_load(&self->budget->held);
    do {
        g_assert(held >= self->counted);
        if (counted > self->counted && held - self->counted + counted > limit)
            return false;
    } while (!atomic_compare_exchange_weak(&self->budget->held, &held, held - self->counted + counted));
    self->counted = counted;
    return true;
}

void reservation_clear(Reservation *self) {
    if (self->counted)
        atomic_fetch_sub(&self->budget->held, self->counted);
    self->counted = 0;
}

bool budget_is_tight(Budget *self) {
    return atomic_load(&self->held) > MAX_HELD_BYTES - MAX_MESSAGE_BYTES;
}
