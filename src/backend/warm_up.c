#include "backend/warm_up.h"

void warm_up_begin(WarmUp *self) {
    self->began = deadline_in(0);
}

void warm_up_clear(WarmUp *self) {
    g_clear_pointer(&self->names, g_hash_table_unref);
}

Deadline warm_up_end(const WarmUp *self, double seconds) {
    return self->began + (gint64)(seconds * G_USEC_PER_SEC);
}

static bool is_over(const WarmUp *self) {
    return deadline_passed(warm_up_end(self, WARM_UP_SECONDS));
}

size_t warm_up_note(WarmUp *self, Span tools) {
    GHashTable *names = is_over(self) ? NULL : g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t count = 0;
    for (SpanIter it = span_iter(tools); span_next(&it); count++) {
        char *name = names ? span_string(span_get(it.value, "name")) : NULL;
        if (name)
            g_hash_table_add(names, name);
    }
    LOCK(&self->lock);
    warm_up_clear(self);
    self->names = names;
    return count;
}

bool warm_up_awaits(WarmUp *self, Span call_params) {
    g_autofree char *name = is_over(self) ? NULL : span_string(span_get(call_params, "name"));
    if (!name)
        return false;
    LOCK(&self->lock);
    return !self->names || !g_hash_table_contains(self->names, name);
}
