#include "backend/transport/stderr_tail.h"

#include "config/secrets.h"

#include <string.h>

/* Well above what is shown, so that a secret is whole when it is masked. */
#define KEPT_BYTES 16384

struct StderrTail {
    pthread_mutex_t lock;
    GString *text;
};

StderrTail *stderr_tail_new(void) {
    StderrTail *self = g_new(StderrTail, 1);
    *self = (StderrTail){PTHREAD_MUTEX_INITIALIZER, g_string_new(NULL)};
    return self;
}

void stderr_tail_free(StderrTail *self) {
    g_string_free(self->text, TRUE);
    g_free(self);
}

void stderr_tail_reset(StderrTail *self) {
    LOCK(&self->lock);
    g_string_truncate(self->text, 0);
}

void stderr_tail_append(StderrTail *self, const char *data, size_t size) {
    LOCK(&self->lock);
    size_t kept = MIN(size, KEPT_BYTES);
    if (self->text->len + kept > KEPT_BYTES)
        g_string_erase(self->text, 0, (gssize)(self->text->len + kept - KEPT_BYTES));
    g_string_append_len(self->text, data + size - kept, (gssize)kept);
}

static char *copy_text(StderrTail *self) {
    LOCK(&self->lock);
    return g_utf8_make_valid(self->text->str, (gssize)self->text->len);
}

char *stderr_tail_text(StderrTail *self, const ServerSpec *spec, size_t max_bytes) {
    g_autofree char *raw = copy_text(self);
    g_autofree char *masked = g_strchomp(secrets_mask(spec, raw));
    size_t size = strlen(masked);
    const char *start = masked + (size > max_bytes ? size - max_bytes : 0);
    if (start > masked && strchr(start, '\n'))
        start = strchr(start, '\n');
    g_auto(GStrv) lines = g_strsplit(start, "\n", -1);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; lines[i]; i++) {
        g_autofree char *line = g_strchomp(text_printable(lines[i]));
        if (*line)
            g_string_append_printf(text, "%s%s", text->len ? "\n" : "", line);
    }
    return text->len ? g_strdup(text->str) : NULL;
}
