#include "base/sync.h"
#include "encoder/core_limiter.h"

enum { CORES = 3, PARTS = 50 };

typedef struct {
    CoreLimiter *cores;
    atomic_int running, done;
    atomic_bool stop;
} Work;

static bool count_part(void *job, size_t part G_GNUC_UNUSED, Workspace *workspace G_GNUC_UNUSED,
                       GError **error G_GNUC_UNUSED) {
    Work *work = job;
    g_assert_cmpint(++work->running, <=, CORES + 1); /* a queue of searches gets one more */
    g_usleep(50);
    work->running--;
    work->done++;
    return true;
}

static void *run_both_kinds(void *data) {
    Work *work = data;
    g_assert_true(core_limiter_run(work->cores, PRIORITY_INDEX, count_part, work, PARTS, NULL));
    g_assert_true(core_limiter_run(work->cores, PRIORITY_SEARCH, count_part, work, PARTS, NULL));
    return NULL;
}

static void test_bounded(void) {
    g_autoptr(CoreLimiter) cores = core_limiter_new(CORES);
    Work work = {.cores = cores};
    pthread_t threads[8];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        g_assert_true(thread_start(&threads[i], run_both_kinds, &work, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        pthread_join(threads[i], NULL);
    g_assert_cmpint(work.done, ==, G_N_ELEMENTS(threads) * 2 * PARTS);
}

static bool until_stopped(void *job, size_t part, Workspace *workspace, GError **error) {
    Work *work = job;
    return work->stop ? fail(error, SB_ERROR_CANCELLED, "stopped") : count_part(job, part, workspace, error);
}

static void *index_for_ever(void *data) {
    Work *work = data;
    g_autoptr(GError) error = NULL;
    g_assert_false(core_limiter_run(work->cores, PRIORITY_INDEX, until_stopped, work, G_MAXINT, &error));
    g_assert_error(error, SB_ERROR, SB_ERROR_CANCELLED);
    return NULL;
}

static bool see_no_indexing(void *job, size_t part, Workspace *workspace G_GNUC_UNUSED,
                            GError **error G_GNUC_UNUSED) {
    Work *work = job;
    if (part == 0)
        work->done = 0;
    g_usleep(200);
    g_assert_cmpint(work->done, ==, 0);
    return true;
}

/* On one core, a search gets in although indexing never ends, and keeps the core until it is done. */
static void test_search_goes_first(void) {
    g_autoptr(CoreLimiter) cores = core_limiter_new(1);
    Work work = {.cores = cores};
    pthread_t indexer;
    g_assert_true(thread_start(&indexer, index_for_ever, &work, NULL));
    while (work.done == 0)
        g_usleep(100);
    g_assert_true(core_limiter_run(cores, PRIORITY_SEARCH, see_no_indexing, &work, PARTS, NULL));
    work.stop = true;
    pthread_join(indexer, NULL);
}

static bool mark_part(void *job, size_t part, Workspace *workspace G_GNUC_UNUSED,
                      GError **error G_GNUC_UNUSED) {
    g_usleep(part % 3 * 20);
    ((int *)job)[part]++;
    return true;
}

/* Helpers outlive a run, and one may come late to it. */
static void test_each_part_ends_once_before_the_return(void) {
    g_autoptr(CoreLimiter) cores = core_limiter_new(CORES);
    for (size_t round = 0; round < 300; round++) {
        size_t parts = 1 + round % 5;
        g_autofree int *marks = g_new0(int, parts);
        g_assert_true(core_limiter_run(cores, round % 2, mark_part, marks, parts, NULL));
        for (size_t part = 0; part < parts; part++)
            g_assert_cmpint(marks[part], ==, 1);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cores/bounded", test_bounded);
    g_test_add_func("/cores/search-goes-first", test_search_goes_first);
    g_test_add_func("/cores/each-part-ends-once", test_each_part_ends_once_before_the_return);
    return g_test_run();
}
