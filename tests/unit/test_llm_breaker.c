#include "llm/breaker.h"

#define SECOND G_TIME_SPAN_SECOND

static void test_skips_then_tries_one_call(void) {
    Breaker breaker = BREAKER_INIT;
    gint64 now = SECOND;
    for (int i = 0; i < 10; i++)
        g_assert_cmpfloat(breaker_record(&breaker, now, i % BREAKER_FAILURES != 0), ==, 0);
    double pause = 0;
    for (int i = 0; i < BREAKER_FAILURES; i++) {
        g_assert_true(breaker_admits(&breaker, now, now + 8 * SECOND));
        pause = breaker_record(&breaker, now, true);
    }
    g_assert_false(breaker_admits(&breaker, now + 10 * SECOND, NO_DEADLINE));

    now += 21 * SECOND;
    g_assert_true(breaker_admits(&breaker, now, now + 8 * SECOND));
    g_assert_false(breaker_admits(&breaker, now, now + 8 * SECOND));
    now += 8 * SECOND; /* that trial was cancelled */
    g_assert_true(breaker_admits(&breaker, now, now + 8 * SECOND));
    g_assert_cmpfloat(breaker_record(&breaker, now, true), >, pause);

    now += 41 * SECOND;
    g_assert_true(breaker_admits(&breaker, now, now + 8 * SECOND));
    breaker_record(&breaker, now, false);
    g_assert_true(breaker_admits(&breaker, now, NO_DEADLINE) && breaker_admits(&breaker, now, NO_DEADLINE));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/breaker/skips-then-tries-one-call", test_skips_then_tries_one_call);
    return g_test_run();
}
