/* line_reader.h: cuts a backend's standard output into messages. Each should be one line, but some servers
 * print theirs over several, among lines of other text. So a line that opens a JSON value and does not close
 * it is joined with the following ones, until the value closes or another message plainly begins.
 *
 * Threads: one at a time. */
#pragma once
#include "protocol/frame.h"

typedef struct {
    FrameFunc on_message; /* also gets the lines that are no message, but for empty ones */
    void *user;
    Frame line, joined;
    IdScanner nesting; /* of `joined`, which is in use while its depth is above 0 */
    char first, last;  /* of `joined`, not counting white space */
} LineReader;

void line_reader_init(LineReader *self, size_t limit, FrameFunc on_message, void *user);
void line_reader_clear(LineReader *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LineReader, line_reader_clear)

void line_reader_feed(LineReader *self, const char *data, size_t size);
/* For when the output has ended or gone quiet. Gives up on a value that has not closed, and delivers a
 * message that lacks only its newline. */
void line_reader_flush(LineReader *self);
