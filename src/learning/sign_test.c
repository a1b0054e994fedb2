#include "learning/sign_test.h"

#include <math.h>

#define SIGN_TEST_DEVIATIONS 1.645 /* one-sided, at 5%. The shortest record that passes is 3 to 0. */

void record_add(Record *self, bool right_without, bool right_with) {
    gint8 *score = &self->scores[self->trials++ % RECORD_LENGTH];
    self->wins -= *score > 0;
    self->losses -= *score < 0;
    *score = (gint8)(right_with - right_without);
    self->wins += *score > 0;
    self->losses += *score < 0;
}

bool record_convinces(const Record *self) {
    return self->wins - self->losses > SIGN_TEST_DEVIATIONS * sqrt(self->wins + self->losses);
}
