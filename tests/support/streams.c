#include "support/streams.h"

#include "protocol/line_reader.h"
#include "protocol/message.h"
#include "protocol/sse.h"

/* "[text]" for a message, or "[!id]" with what could be salvaged of an unreadable one. */
static void record_frame(Frame *frame, void *out) {
    g_assert_cmpuint(frame->text->len, <=, frame->limit);
    Span value = {0};
    Salvage salvage = {0};
    if (!frame_parse(frame, &value, &salvage, NULL)) {
        g_autofree char *id = span_dup(salvage.id);
        g_string_append_printf(out, "[!%s%s]", id ? id : "", salvage.is_request ? "?" : "");
        return;
    }
    g_autoptr(Message) message = message_new(value);
    g_string_append_printf(out, "[%s]", message->text);
}

static void record_event(const char *name, Frame *data, void *out) {
    g_string_append(out, name);
    record_frame(data, out);
}

static size_t next_piece(GRand *cuts, size_t left) {
    size_t size = cuts ? (size_t)g_rand_int_range(cuts, 0, g_rand_boolean(cuts) ? 3 : 40) : left;
    return MIN(size, left);
}

char *stream_as_lines(const char *data, size_t size, size_t limit, GRand *cuts) {
    GString *out = g_string_new(NULL);
    g_auto(Frame) frame = {0};
    frame_init(&frame, limit);
    for (size_t at = 0, piece = 0; at < size; at += piece) {
        piece = next_piece(cuts, size - at);
        frame_feed_lines(&frame, data + at, piece, record_frame, out);
    }
    return g_string_free(out, FALSE);
}

char *stream_as_output(const char *data, size_t size, size_t limit, GRand *cuts) {
    GString *out = g_string_new(NULL);
    g_auto(LineReader) reader;
    line_reader_init(&reader, limit, record_frame, out);
    for (size_t at = 0, piece = 0; at < size; at += piece) {
        piece = next_piece(cuts, size - at);
        line_reader_feed(&reader, data + at, piece);
    }
    line_reader_flush(&reader);
    return g_string_free(out, FALSE);
}

char *stream_as_events(const char *data, size_t size, size_t limit, GRand *cuts) {
    GString *out = g_string_new(NULL);
    g_autoptr(SseParser) parser = sse_new(limit, record_event, out);
    for (size_t at = 0, piece = 0; at < size; at += piece) {
        piece = next_piece(cuts, size - at);
        sse_feed(parser, data + at, piece);
    }
    if (sse_last_id(parser))
        g_string_append_printf(out, " id=%s", sse_last_id(parser));
    if (sse_retry_millis(parser) >= 0)
        g_string_append_printf(out, " retry=%d", sse_retry_millis(parser));
    return g_string_free(out, FALSE);
}
