#include "protocol/sse.h"

#include "base/text.h"

#include <string.h>

#define MAX_FIELD 4096 /* of any field but `data` */

typedef enum { IN_NAME, AFTER_COLON, IN_VALUE } Place;

struct SseParser {
    SseFunc on_event;
    void *user;
    Frame data;
    GString *field, *value;
    Place place;
    bool has_data, after_cr, started;
    char *event, *next_id, *last_id;
    int retry;
};

SseParser *sse_new(size_t limit, SseFunc on_event, void *user) {
    SseParser *self = g_new(SseParser, 1);
    *self =
        (SseParser){on_event, user, .field = g_string_new(NULL), .value = g_string_new(NULL), .retry = -1};
    frame_init(&self->data, limit);
    return self;
}

void sse_free(SseParser *self) {
    frame_clear(&self->data);
    g_string_free(self->field, TRUE);
    g_string_free(self->value, TRUE);
    g_free(self->event);
    g_free(self->next_id);
    g_free(self->last_id);
    g_free(self);
}

static void reset_line(SseParser *self) {
    g_string_truncate(self->field, 0);
    g_string_truncate(self->value, 0);
    self->place = IN_NAME;
}

static void reset_event(SseParser *self) {
    frame_reset(&self->data);
    g_clear_pointer(&self->event, g_free);
    g_clear_pointer(&self->next_id, g_free);
    self->has_data = false;
}

static void dispatch(SseParser *self) {
    if (self->next_id) {
        g_free(self->last_id);
        self->last_id = *self->next_id ? g_steal_pointer(&self->next_id) : NULL;
    }
    if (self->data.too_large || strspn(self->data.text->str, "\n") < self->data.text->len)
        self->on_event(self->event && *self->event ? self->event : "message", &self->data, self->user);
    reset_event(self);
}

static bool field_is(const SseParser *self, const char *name) {
    return self->field->len == strlen(name) && g_str_equal(self->field->str, name);
}

static void end_name(SseParser *self) {
    if (!self->started)
        g_string_erase(self->field, 0, (gssize)text_bom_size(self->field->str));
    self->started = true;
    if (field_is(self, "data")) {
        frame_append(&self->data, "\n", self->has_data);
        self->has_data = true;
    }
}

static void end_line(SseParser *self) {
    if (self->place == IN_NAME)
        end_name(self);
    guint64 retry = 0;
    if (self->place == IN_NAME && !self->field->len) {
        dispatch(self);
    } else if (field_is(self, "event") || field_is(self, "id")) {
        char **slot = field_is(self, "id") ? &self->next_id : &self->event;
        g_free(*slot);
        *slot = g_strdup(self->value->str);
    } else if (field_is(self, "retry") &&
               g_ascii_string_to_unsigned(self->value->str, 10, 0, G_MAXINT, &retry, NULL)) {
        self->retry = (int)retry;
    }
    reset_line(self);
}

static void append_bounded(GString *text, const char *data, size_t size) {
    g_string_append_len(text, data, (gssize)MIN(size, MAX_FIELD - text->len));
}

/* A server that pretty-prints may put "data:" before the first line alone. No field's name starts so. */
static bool continues_data(const SseParser *self, char first) {
    return self->has_data && self->place == IN_NAME && !self->field->len && first &&
           strchr(" \t\"{}[]", first);
}

/* A piece of one line. Data goes straight to the frame, so a long line is held only once. */
static void feed_piece(SseParser *self, const char *p, const char *end) {
    if (p < end && continues_data(self, *p)) {
        g_string_assign(self->field, "data");
        end_name(self);
        self->place = IN_VALUE;
    }
    if (self->place == IN_NAME) {
        const char *colon = memchr(p, ':', end - p);
        append_bounded(self->field, p, (colon ? colon : end) - p);
        if (!colon)
            return;
        end_name(self);
        self->place = AFTER_COLON;
        p = colon + 1;
    }
    if (self->place == AFTER_COLON && p < end) {
        p += *p == ' ';
        self->place = IN_VALUE;
    }
    if (field_is(self, "data"))
        frame_append(&self->data, p, end - p);
    else
        append_bounded(self->value, p, end - p);
}

void sse_feed(SseParser *self, const char *data, size_t size) {
    const char *end = data + size;
    for (const char *p = data; p < end;) {
        p += self->after_cr && *p == '\n';
        self->after_cr = false;
        const char *stop = p;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        feed_piece(self, p, stop);
        if (stop == end)
            break;
        self->after_cr = *stop == '\r';
        end_line(self);
        p = stop + 1;
    }
}

void sse_restart(SseParser *self) {
    reset_line(self);
    reset_event(self);
    self->after_cr = self->started = false;
}

const char *sse_last_id(const SseParser *self) {
    return self->last_id;
}

int sse_retry_millis(const SseParser *self) {
    return self->retry;
}
