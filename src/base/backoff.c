#include "base/backoff.h"

#include <math.h>

double backoff_seconds(Backoff self, guint retries) {
    return fmin(self.first * exp2(retries), self.longest) * g_random_double_range(0.75, 1);
}
