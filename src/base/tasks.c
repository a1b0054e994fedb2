#include "base/tasks.h"

typedef struct {
    Tasks *tasks;
    void (*run)(void *data);
    void *data;
} Task;

static void *run_task(void *data) {
    Task task = *(Task *)data;
    g_free(data);
    task.run(task.data);
    LOCK(&task.tasks->lock);
    if (--task.tasks->running == 0)
        pthread_cond_broadcast(&task.tasks->idle);
    return NULL;
}

bool tasks_start(Tasks *self, void (*run)(void *data), void *data, GError **error) {
    Task *task = g_new(Task, 1);
    *task = (Task){self, run, data};
    LOCK(&self->lock);
    bool started = thread_start(NULL, run_task, task, error);
    self->running += started;
    if (!started)
        g_free(task);
    return started;
}

bool tasks_wait(Tasks *self, Deadline deadline) {
    LOCK(&self->lock);
    while (self->running && cond_wait_until(&self->idle, &self->lock, deadline))
        continue;
    return !self->running;
}
