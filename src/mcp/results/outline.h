/* outline.h: what a model needs to write the right query of a kept result at once: its size, its shape, a few
 * rows and a call that runs. */
#pragma once
#include "base/json/span.h"

/* The same facts twice, since hosts show one or the other. */
typedef struct {
    GString *block;      /* a text block */
    GString *structured; /* an object, left open */
} Outline;

/* The two together take at most `max_bytes`, or if that is too few, about 450. */
Outline outline_make(Span result, const char *handle, size_t max_bytes);
void outline_clear(Outline *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outline, outline_clear)
