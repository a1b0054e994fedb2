/* start_limiter.h: lets only a few processes start at once. A turn lapses, so that backends which spend
 * minutes downloading hold nothing else up.
 *
 * Threads: any. */
#pragma once
#include "base/cancel.h"

#define MAX_STARTS 8

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t freed;
    Deadline lapses[MAX_STARTS];
} StartLimiter;
#define START_LIMITER_INIT ((StartLimiter){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, {0}})

typedef struct {
    StartLimiter *limiter;
    size_t place;
    Deadline lapses;
} StartPermit;

/* False if it was cancelled while waiting. Declare the turn `g_auto(StartPermit) turn = {0}`. */
bool start_permit_take(StartLimiter *self, StartPermit *permit, Cancel *cancel);
void start_permit_end(StartPermit *permit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StartPermit, start_permit_end)
