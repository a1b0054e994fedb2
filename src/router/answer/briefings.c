#include "router/answer/briefings.h"

#define GENERATION (10 * G_TIME_SPAN_MINUTE)
enum { GENERATION_SIZE = 20000 };

/* Two sets of hashes. An entry that is used moves to the young one, and the old one is dropped whole, so
 * nothing needs a clock of its own and an unused entry lasts one to two generations. */
struct Briefings {
    pthread_mutex_t lock;
    GHashTable *young, *old;
    gint64 born; /* when `young` was begun */
};

static GHashTable *set_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

Briefings *briefings_new(void) {
    Briefings *self = g_new(Briefings, 1);
    *self = (Briefings){PTHREAD_MUTEX_INITIALIZER, set_new(), set_new(), g_get_real_time()};
    return self;
}

void briefings_free(Briefings *self) {
    g_hash_table_unref(self->young);
    g_hash_table_unref(self->old);
    g_free(self);
}

static void age_locked(Briefings *self) {
    gint64 now = g_get_real_time(); /* which, unlike the monotonic clock, runs while a laptop sleeps */
    if (now - self->born < GENERATION && g_hash_table_size(self->young) < GENERATION_SIZE)
        return;
    if (now - self->born >= 2 * GENERATION)
        g_hash_table_remove_all(self->young);
    g_hash_table_unref(self->old);
    self->old = self->young;
    self->young = set_new();
    self->born = now;
}

bool briefings_repeat(Briefings *self, const char *conversation, const Server *server) {
    g_autofree char *text =
        g_strjoin("\n", conversation, server->spec->id, server->listing->instructions, NULL);
    char *key = g_malloc(HASH_SIZE);
    hash_text(text, key);
    LOCK(&self->lock);
    age_locked(self);
    bool known = g_hash_table_contains(self->old, key);
    return !g_hash_table_add(self->young, key) || known;
}
