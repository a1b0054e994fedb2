/* backoff.h: how long to pause before trying again. */
#pragma once
#include <glib.h>

typedef struct {
    double first, longest; /* seconds */
} Backoff;

/* The pause after `retries` earlier ones: `first`, doubled each time up to `longest`, less up to a quarter at
 * random, so that processes which failed together do not come back together. */
double backoff_seconds(Backoff self, guint retries);
