/* start_limiter.h: lets only a few processes start at once. A turn lapses, so that backends which spend
 * minutes downloading hold nothing else up.
 *
 * Threads: any. */
#pragma once
#include "base/cancel.h"

#define TURNS 8

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t freed;
    Deadline lapses[TURNS];
} Turns;
#define TURNS_INIT ((Turns){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, {0}})

typedef struct {
    Turns *turns;
    size_t place;
    Deadline lapses;
} Turn;

/* False if it was cancelled while waiting. Declare the turn `g_auto(Turn) turn = {0}`. */
bool turn_take(Turns *self, Turn *turn, Cancel *cancel);
void turn_end(Turn *turn);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Turn, turn_end)
