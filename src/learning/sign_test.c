#include "learning/sign_test.h"

#include <math.h>

#define SIGN_TEST_DEVIATIONS 1.645 /* one-sided, at 5%. The shortest record that passes is 3 to 0. */

void sign_test_add(SignTest *self, bool right_without, bool right_with) {
    gint8 *score = &self->scores[self->trials++ % SIGN_TEST_LENGTH];
    self->wins -= *score > 0;
    self->losses -= *score < 0;
    *score = (gint8)(right_with - right_without);
    self->wins += *score > 0;
    self->losses += *score < 0;
}

bool sign_test_passes(const SignTest *self) {
    return self->wins - self->losses > SIGN_TEST_DEVIATIONS * sqrt(self->wins + self->losses);
}
