/* sse.h: reads a stream of server-sent events, given in pieces of any size. */
#pragma once
#include "protocol/frame.h"

typedef struct SseParser SseParser;
/* `name` is "message" unless the event gave another. Events with no data are skipped. */
typedef void (*SseFunc)(const char *name, Frame *data, void *user);

SseParser *sse_new(size_t limit, SseFunc on_event, void *user);
void sse_free(SseParser *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SseParser, sse_free)

void sse_feed(SseParser *self, const char *data, size_t size);
/* Drops a half-read event before the stream is resumed. The last id and the retry time are kept. */
void sse_restart(SseParser *self);

const char *sse_last_id(const SseParser *self); /* of a complete event; NULL if there was none */
int sse_retry_millis(const SseParser *self);    /* -1 if the server named none */
