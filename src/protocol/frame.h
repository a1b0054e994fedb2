/* frame.h: gathers the bytes of one message, up to a limit.
 *
 * Past the limit nothing more is kept, but the message's id is still picked out as it streams by (it often
 * comes last), so that only the call it belongs to fails. */
#pragma once
#include "base/json/span.h"

typedef struct {
    int depth;
    bool in_string, escaped;
    char member[160]; /* the top-level member under way, as far as it fits */
    size_t member_size;
    char id[160];
    bool has_method;
} IdScanner;

/* Follows the nesting of text that need not be valid JSON. */
void id_scanner_feed(IdScanner *s, const char *data, size_t size);

typedef struct {
    GString *text; /* empty once `too_large` */
    size_t limit;
    bool too_large;
    IdScanner scanner;
} Frame;

void frame_init(Frame *self, size_t limit);
void frame_clear(Frame *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Frame, frame_clear)

void frame_append(Frame *self, const char *data, size_t size);
void frame_reset(Frame *self);

/* Parses the frame. If that fails (too large, too deep, malformed), `salvage` says what could be made out. */
typedef struct {
    Span id; /* may be absent. It points into the Frame. */
    bool is_request;
} Salvage;
bool frame_parse(Frame *self, Span *value, Salvage *salvage, GError **error);

typedef void (*FrameFunc)(Frame *frame, void *data);
/* stdio's framing: calls `on_line` for each line that the bytes complete, but for empty ones. */
void frame_feed_lines(Frame *self, const char *data, size_t size, FrameFunc on_line, void *user);
