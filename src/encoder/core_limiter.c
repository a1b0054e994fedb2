/* A workspace is the right to use a core: there are `count` of them, and a thread holds one for
 * one part at a time. Between parts, a search that is waiting takes it from indexing. */
#include "encoder/core_limiter.h"

#include "base/thread_pool.h"
#include "encoder/workspace.h"

/* Each workspace that is used costs about 2 MB, so one job does not spread over a large machine. */
enum { MAX_HELPERS = 3 };

struct CoreLimiter {
    unsigned count;
    ThreadPool *helpers;  /* lasting, since a new thread joins in too late for much of a search */
    pthread_mutex_t lock; /* guards the rest */
    GQueue waiting[2];    /* of Waiter, by Priority; empty while any workspace is idle */
    GPtrArray *idle;      /* Workspace; a stack, so that the same few stay in use */
    /* A core rests while the thread that was handed it wakes. So a queue of searches gets one more. */
    Workspace *extra;
    bool extra_in_use;
};

/* A workspace is handed to the longest waiter. If it were left for any thread to take, newcomers would always
 * be first, and under load some searches would wait for many seconds. */
typedef struct {
    pthread_cond_t turn;
    Workspace *workspace;
} Waiter;

/* Counted, since a helper may come to it after its caller has left. */
typedef struct {
    RefCount refs;
    CoreLimiter *cores;
    Priority priority;
    CoreTask task;
    void *job;
    size_t parts;
    atomic_size_t next;
    _Atomic(GError *) failure;
    size_t ended; /* parts; guarded by the limiter's lock */
    pthread_cond_t progress;
} Run;

CoreLimiter *core_limiter_new(unsigned count) {
    CoreLimiter *self = g_new0(CoreLimiter, 1);
    self->count = MAX(count, 1);
    pthread_mutex_init(&self->lock, NULL);
    self->idle = g_ptr_array_new();
    self->helpers = thread_pool_new_lasting(self->count);
    self->extra = workspace_new();
    for (unsigned i = 0; i < self->count; i++)
        g_ptr_array_add(self->idle, workspace_new());
    return self;
}

void core_limiter_free(CoreLimiter *self) {
    thread_pool_free(self->helpers);
    g_assert(self->idle->len == self->count);
    for (unsigned i = 0; i < self->count; i++)
        workspace_free(self->idle->pdata[i]);
    workspace_free(self->extra);
    g_ptr_array_unref(self->idle);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

unsigned core_limiter_for_one_job(CoreLimiter *self) {
    LOCK(&self->lock);
    return CLAMP(self->idle->len, 1, MAX_HELPERS + 1);
}

/* NULL unless a core is idle. */
static Workspace *acquire_spare(CoreLimiter *self) {
    LOCK(&self->lock);
    return self->idle->len ? g_ptr_array_steal_index(self->idle, self->idle->len - 1) : NULL;
}

/* False if nobody waits. With the lock held. */
static bool hand_over(GQueue *waiting, Workspace *workspace) {
    GList *link = g_queue_pop_head_link(waiting);
    if (!link)
        return false;
    Waiter *next = link->data;
    next->workspace = workspace;
    pthread_cond_signal(&next->turn);
    return true;
}

static Workspace *acquire(CoreLimiter *self, Priority priority) {
    LOCK(&self->lock);
    if (self->idle->len)
        return g_ptr_array_steal_index(self->idle, self->idle->len - 1);
    Waiter waiter = {.turn = PTHREAD_COND_INITIALIZER};
    GList link = {.data = &waiter};
    g_queue_push_tail_link(&self->waiting[priority], &link);
    if (!self->extra_in_use && self->waiting[PRIORITY_SEARCH].length > 1)
        self->extra_in_use = hand_over(&self->waiting[PRIORITY_SEARCH], self->extra);
    while (!waiter.workspace)
        pthread_cond_wait(&waiter.turn, &self->lock);
    pthread_cond_destroy(&waiter.turn);
    return waiter.workspace;
}

static void release(CoreLimiter *self, Workspace *workspace) {
    LOCK(&self->lock);
    if (hand_over(&self->waiting[PRIORITY_SEARCH], workspace))
        return;
    if (workspace == self->extra)
        self->extra_in_use = false;
    else if (!hand_over(&self->waiting[PRIORITY_INDEX], workspace))
        g_ptr_array_add(self->idle, workspace);
}

static bool has_parts(Run *run) {
    return atomic_load(&run->next) < run->parts && !atomic_load(&run->failure);
}

static void run_unref(Run *run) {
    if (!ref_drop(&run->refs))
        return;
    pthread_cond_destroy(&run->progress);
    g_free(run);
}

/* False if none was left. */
static bool run_part(Run *run, Workspace *workspace) {
    size_t part = atomic_fetch_add(&run->next, 1);
    GError *error = NULL, *none = NULL;
    if (part < run->parts && !run->task(run->job, part, workspace, &error) &&
        !atomic_compare_exchange_strong(&run->failure, &none, error))
        g_error_free(error);
    return part < run->parts;
}

static void report_ended(Run *run, size_t parts) {
    LOCK(&run->cores->lock);
    run->ended += parts;
    pthread_cond_signal(&run->progress);
}

/* A search's helper leaves as soon as its core is wanted. Indexing's waits, as its caller does. */
static void help(void *data) {
    Run *run = data;
    while (has_parts(run)) {
        Workspace *workspace = run->priority == PRIORITY_SEARCH ? acquire_spare(run->cores)
                                                                : acquire(run->cores, PRIORITY_INDEX);
        if (!workspace)
            break;
        bool ran = run_part(run, workspace);
        release(run->cores, workspace);
        report_ended(run, ran);
    }
    run_unref(run);
}

/* With too few threads, the caller does more of the parts itself. */
static void start_helpers(Run *run) {
    pthread_mutex_lock(&run->cores->lock);
    size_t spare = run->cores->idle->len;
    pthread_mutex_unlock(&run->cores->lock);
    for (size_t wanted = MIN(MIN(spare, run->parts - 1), MAX_HELPERS); wanted; wanted--) {
        ref_take(&run->refs);
        if (!thread_pool_push(run->cores->helpers, help, run, NULL))
            ref_drop(&run->refs); /* the caller still has its own */
    }
}

/* Lets no further part begin, and waits for those that helpers have begun. */
static void await_helpers(Run *run, size_t own_parts) {
    size_t next = atomic_exchange(&run->next, run->parts);
    LOCK(&run->cores->lock);
    while (run->ended + own_parts < MIN(next, run->parts))
        pthread_cond_wait(&run->progress, &run->cores->lock);
}

bool core_limiter_run(CoreLimiter *self, Priority priority, CoreTask task, void *job, size_t parts,
                      GError **error) {
    if (parts == 0)
        return true;
    Run *run = g_new(Run, 1);
    *run = (Run){.refs = 1,
                 .cores = self,
                 .priority = priority,
                 .task = task,
                 .job = job,
                 .parts = parts,
                 .progress = PTHREAD_COND_INITIALIZER};
    Workspace *workspace = acquire(self, priority);
    start_helpers(run);
    size_t own_parts = 0;
    while (has_parts(run)) {
        own_parts += run_part(run, workspace);
        if (priority == PRIORITY_INDEX && has_parts(run)) {
            release(self, workspace);
            workspace = acquire(self, priority);
        }
    }
    release(self, workspace);
    await_helpers(run, own_parts);
    GError *failure = atomic_load(&run->failure);
    run_unref(run);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}
