#include "learning/habits.h"

enum { CONVINCING_LEAD = 3, MAX_LEAD = 8 };

typedef struct {
    char *before;
    int lead; /* of the calls that it preceded over those that it did not */
} Vote;

struct Habits {
    GHashTable *votes; /* by tool id */
};

static void vote_free(void *vote) {
    g_free(((Vote *)vote)->before);
    g_free(vote);
}

static void put(Habits *self, const char *tool_id, const char *before, int lead) {
    Vote vote = {g_strdup(before), lead};
    g_hash_table_insert(self->votes, g_strdup(tool_id), g_memdup2(&vote, sizeof vote));
}

Habits *habits_new(void) {
    Habits *self = g_new(Habits, 1);
    self->votes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, vote_free);
    return self;
}

static void copy_vote(void *tool_id, void *vote, void *copy) {
    put(copy, tool_id, ((const Vote *)vote)->before, ((const Vote *)vote)->lead);
}

Habits *habits_copy(const Habits *self) {
    Habits *copy = habits_new();
    g_hash_table_foreach(self->votes, copy_vote, copy);
    return copy;
}

void habits_free(Habits *self) {
    g_hash_table_unref(self->votes);
    g_free(self);
}

void habits_teach(Habits *self, const Example *example) {
    if (!example->tool_id)
        return;
    Vote *vote = g_hash_table_lookup(self->votes, example->tool_id);
    if (!vote && example->previous_id)
        put(self, example->tool_id, example->previous_id, 1);
    else if (vote && g_strcmp0(vote->before, example->previous_id) == 0)
        vote->lead = MIN(vote->lead + 1, MAX_LEAD);
    else if (vote && --vote->lead == 0)
        g_hash_table_remove(self->votes, example->tool_id);
}

const char *habits_before(const Habits *self, const char *tool_id) {
    const Vote *vote = g_hash_table_lookup(self->votes, tool_id);
    return vote && vote->lead >= CONVINCING_LEAD ? vote->before : NULL;
}
