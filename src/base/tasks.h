/* tasks.h: background threads that their owner can wait for, without joining each. */
#pragma once
#include "base/sync.h"

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t idle;
    size_t running;
} Tasks;
#define TASKS_INIT ((Tasks){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0})

/* Runs `run` on a new thread. False if none could be started. */
bool tasks_start(Tasks *self, void (*run)(void *data), void *data, GError **error);
/* Until none is running, those that tasks started included. False at the deadline. */
bool tasks_wait(Tasks *self, Deadline deadline);
