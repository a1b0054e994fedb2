/* message.h: JSON-RPC messages, read as spans and written as single lines. */
#pragma once
#include "base/json/span.h"

enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_HEADER_MISMATCH = -32020,
    RPC_MISSING_CAPABILITY = -32021,
    RPC_UNSUPPORTED_VERSION = -32022,
};

typedef enum { MESSAGE_INVALID, MESSAGE_REQUEST, MESSAGE_NOTIFICATION, MESSAGE_RESPONSE } MessageKind;

typedef struct {
    MessageKind kind;
    Span id; /* a string or a number, else absent */
    Span method, params, result, error;
    bool versioned; /* it says "jsonrpc":"2.0" */
    char *text;     /* what the spans point into */
} Message;

/* Copies one parsed value. What is no JSON-RPC message is MESSAGE_INVALID, with its id if it has one. */
Message *message_new(Span value);
void message_free(Message *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Message, message_free)

/* The code of an error response; 0 for anything else. */
int message_error_code(const Message *self);
/* An id or progress token of ours, which some peers echo as a string; 0 for anything else. */
gint64 message_id_number(Span id);

/* Each gives one line, without its newline. An absent span is left out: with no id, a request is a
 * notification. */
GString *message_request(Span id, const char *method, Span params);
GString *message_result(Span id, Span result);
GString *message_error(Span id, int code, const char *text, Span data);
