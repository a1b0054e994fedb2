#include "backend/context/sole_host.h"

#include "base/json/writer.h"

#define ANSWER_SECONDS 5 /* from the doubt, so a host that never answers delays us once */

static const HostAbilities any_caller = {.forms = true, .urls = true, .apps = true};

struct SoleHost {
    pthread_mutex_t lock;
    pthread_cond_t answered;
    HostAbilities abilities;
    char *roots;
    guint version, doubts;
    Deadline doubted_until;

    pthread_mutex_t watch_lock; /* never taken with the other held */
    GPtrArray *watches;
};

SoleHost *sole_host_new(void) {
    SoleHost *self = g_new(SoleHost, 1);
    *self = (SoleHost){.lock = PTHREAD_MUTEX_INITIALIZER,
                       .answered = PTHREAD_COND_INITIALIZER,
                       .abilities = any_caller,
                       .roots = g_strdup("{\"roots\":[]}"),
                       .version = 1,
                       .watch_lock = PTHREAD_MUTEX_INITIALIZER,
                       .watches = g_ptr_array_new()};
    return self;
}

void sole_host_free(SoleHost *self) {
    g_assert(!self->watches->len);
    g_ptr_array_unref(self->watches);
    g_free(self->roots);
    g_free(self);
}

void sole_host_declare(SoleHost *self, HostAbilities abilities) {
    LOCK(&self->lock);
    self->abilities = abilities;
}

HostAbilities sole_host_abilities(SoleHost *self) {
    if (!self)
        return any_caller;
    LOCK(&self->lock);
    return self->abilities;
}

void sole_host_doubt_roots(SoleHost *self) {
    LOCK(&self->lock);
    self->doubts++;
    self->doubted_until = deadline_in(ANSWER_SECONDS);
}

guint sole_host_doubts(SoleHost *self) {
    LOCK(&self->lock);
    return self->doubts;
}

static bool replace_roots(SoleHost *self, Span list) {
    g_autoptr(GString) roots = g_string_new("{");
    write_span(roots, "roots", list);
    write_object_end(roots);
    LOCK(&self->lock);
    if (g_str_equal(roots->str, self->roots))
        return false;
    g_free(self->roots);
    self->roots = g_strdup(roots->str);
    self->version++;
    return true;
}

void sole_host_set_roots(SoleHost *self, guint doubts, Span result) {
    Span list = span_get(result, "roots");
    {
        /* Held throughout, so that nobody goes on before the backends have been told. */
        LOCK(&self->watch_lock);
        bool changed = span_type(list) == SPAN_ARRAY && replace_roots(self, list);
        for (guint i = 0; changed && i < self->watches->len; i++) {
            const RootsWatch *watch = self->watches->pdata[i];
            watch->changed(watch->data);
        }
    }
    LOCK(&self->lock);
    if (doubts == self->doubts)
        self->doubted_until = 0;
    pthread_cond_broadcast(&self->answered);
}

guint sole_host_await_roots(SoleHost *self) {
    Deadline latest = deadline_in(ANSWER_SECONDS);
    LOCK(&self->lock);
    while (self->doubted_until &&
           cond_wait_until(&self->answered, &self->lock, MIN(self->doubted_until, latest)))
        continue;
    return self->version;
}

char *sole_host_roots(SoleHost *self, guint *version) {
    LOCK(&self->lock);
    if (version)
        *version = self->version;
    return g_strdup(self->roots);
}

void sole_host_watch(SoleHost *self, RootsWatch *watch) {
    LOCK(&self->watch_lock);
    g_ptr_array_add(self->watches, watch);
}

void sole_host_unwatch(SoleHost *self, RootsWatch *watch) {
    LOCK(&self->watch_lock);
    g_ptr_array_remove_fast(self->watches, watch);
}
