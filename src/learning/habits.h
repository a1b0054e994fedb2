/* habits.h: for each tool, the one that a tenant's hosts usually call just before it.
 *
 * It is a running majority vote, so a tool costs one entry however long its history, and a habit that ends is
 * soon forgotten.
 *
 * Threads: as the Reranker that holds it. */
#pragma once
#include "learning/examples.h"

typedef struct Habits Habits;

Habits *habits_new(void);
Habits *habits_copy(const Habits *self);
void habits_free(Habits *self);

void habits_teach(Habits *self, const Example *example);
const char *habits_before(const Habits *self, const char *tool_id); /* borrowed; NULL if there is none */
