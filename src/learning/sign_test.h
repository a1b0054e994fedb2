/* sign_test.h: how advice would have fared on the latest examples, each judged before it was learned from. */
#pragma once
#include <glib.h>
#include <stdbool.h>

enum { RECORD_LENGTH = 512 };

typedef struct {
    size_t trials;               /* in all, of which the last RECORD_LENGTH count */
    int wins, losses;            /* right only with the advice; right only without it */
    gint8 scores[RECORD_LENGTH]; /* a ring */
} Record;

void record_add(Record *self, bool right_without, bool right_with);
/* Whether the advice is ahead by more than chance would put it, and so may be applied. */
bool record_convinces(const Record *self);
