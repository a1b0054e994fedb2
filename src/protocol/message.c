#include "protocol/message.h"

#include "base/json/writer.h"
#include "base/text.h"

#include <math.h>

Message *message_new(Span value) {
    enum { VERSION, ID, METHOD, PARAMS, RESULT, ERROR, FIELDS };
    Message *self = g_new0(Message, 1);
    self->text = span_dup(value);
    Span field[FIELDS];
    span_pick((Span){self->text, value.size}, NAMES("jsonrpc", "id", "method", "params", "result", "error"),
              field);
    SpanType id_type = span_type(field[ID]);
    if (id_type == SPAN_STRING || id_type == SPAN_NUMBER)
        self->id = field[ID];
    self->versioned = span_is_string(field[VERSION], "2.0");
    self->method = field[METHOD];
    self->params = field[PARAMS];
    /* Some peers send both members, with null for the one that does not apply. */
    if (span_type(field[ERROR]) > SPAN_NULL)
        self->error = field[ERROR];
    else
        self->result = field[RESULT];

    if (span_type(self->method) == SPAN_STRING)
        self->kind = self->id.data            ? MESSAGE_REQUEST
                     : id_type == SPAN_ABSENT ? MESSAGE_NOTIFICATION
                                              : MESSAGE_INVALID;
    else if (!self->method.data && (self->result.data || self->error.data))
        self->kind = MESSAGE_RESPONSE;
    return self;
}

void message_free(Message *self) {
    g_free(self->text);
    g_free(self);
}

int message_error_code(const Message *self) {
    double code = span_number(span_get(self->error, "code"), 0);
    return code >= G_MININT && code <= G_MAXINT ? (int)code : 0;
}

gint64 message_id_number(Span id) {
    g_autofree char *text = span_type(id) == SPAN_STRING ? span_string(id) : span_dup(id);
    if (!text)
        return 0;
    char *rest = NULL;
    double number = g_ascii_strtod(text, &rest);
    return number >= 1 && number < 1e15 && !*rest && number == floor(number) ? (gint64)number : 0;
}

static GString *begin(Span id, size_t room) {
    GString *line = g_string_append(g_string_sized_new(room + id.size + 96), "{\"jsonrpc\":\"2.0\"");
    write_span(line, "id", id);
    return line;
}

GString *message_request(Span id, const char *method, Span params) {
    GString *line = begin(id, params.size);
    write_string(line, "method", method);
    write_span(line, "params", params);
    write_object_end(line);
    return line;
}

GString *message_result(Span id, Span result) {
    GString *line = begin(id, result.size);
    write_span(line, "result", result);
    write_object_end(line);
    return line;
}

GString *message_error(Span id, int code, const char *text, Span data) {
    GString *line = begin(id, data.size);
    write_object(line, "error");
    write_int(line, "code", code);
    write_string(line, "message", text);
    write_span(line, "data", data);
    write_object_end(line);
    write_object_end(line);
    return line;
}
