/* budget.h: the memory that hosts can make one process hold: bodies on their way in, requests in flight, and
 * replies that have yet to be read.
 *
 * Threads: any for a Budget; one at a time for a Reservation. */
#pragma once
#include "base/sync.h"

typedef struct {
    atomic_size_t held;        /* the sum of its reservations' `counted` */
    atomic_int result_readers; /* see results/reader.h */
} Budget;

/* Set `budget`, and zero the rest. */
typedef struct {
    Budget *budget;
    size_t counted;
} Reservation;

/* False, with nothing changed, if there is no room. Shrinking never fails, and small sizes are free. */
bool reservation_resize(Reservation *self, size_t bytes) G_GNUC_WARN_UNUSED_RESULT;
void reservation_clear(Reservation *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reservation, reservation_clear)

/* Whether a message of the largest size would now be refused. */
bool budget_is_tight(Budget *self);
