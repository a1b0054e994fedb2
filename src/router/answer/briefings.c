#include "router/answer/briefings.h"

#define GENERATION (10 * G_TIME_SPAN_MINUTE)
enum { GENERATION_SIZE = 20000 };

/* Two tables, from a hash to a Briefed. An entry that is used moves to the young one, and the old one is
 * dropped whole, so nothing needs a clock of its own and an unused entry lasts one to two generations. */
struct Briefings {
    pthread_mutex_t lock;
    GHashTable *young, *old;
    gint64 born; /* when `young` was begun */
};

static GHashTable *table_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

Briefings *briefings_new(void) {
    Briefings *self = g_new(Briefings, 1);
    *self = (Briefings){PTHREAD_MUTEX_INITIALIZER, table_new(), table_new(), g_get_real_time()};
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
    self->young = table_new();
    self->born = now;
}

bool briefings_are_due(Briefings *self, const char *conversation, const Server *server, Briefed occasion) {
    g_autofree char *text =
        g_strjoin("\n", conversation, server->spec->id, server->listing->instructions, NULL);
    char *key = g_malloc(HASH_SIZE);
    hash_text(text, key);
    LOCK(&self->lock);
    age_locked(self);
    Briefed had = MAX(GPOINTER_TO_UINT(g_hash_table_lookup(self->young, key)),
                      GPOINTER_TO_UINT(g_hash_table_lookup(self->old, key)));
    g_hash_table_insert(self->young, key, GUINT_TO_POINTER(MAX(had, occasion))); // NOLINT(*-int-to-ptr)
    return had < occasion;
}
