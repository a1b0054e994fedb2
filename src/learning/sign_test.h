/* sign_test.h: how advice would have fared on the latest examples, each judged before it was learned from. */
#pragma once
#include <glib.h>
#include <stdbool.h>

enum { SIGN_TEST_LENGTH = 512 };

typedef struct {
    size_t trials;                  /* in all, of which the last SIGN_TEST_LENGTH count */
    int wins, losses;               /* right only with the advice; right only without it */
    gint8 scores[SIGN_TEST_LENGTH]; /* a ring */
} SignTest;

void sign_test_add(SignTest *self, bool right_without, bool right_with);
/* Whether the advice is ahead by more than chance would put it, and so may be applied. */
bool sign_test_passes(const SignTest *self);
