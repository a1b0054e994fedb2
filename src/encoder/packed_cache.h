/* packed_cache.h: a network's adapted and quantised weights, kept in a file of the user's cache.
 *
 * Making them is most of a start, and they are most of a process's memory. Mapped from one file, they cost
 * nothing to load and all processes share them.
 * Threads: any, in any number of processes. */
#pragma once
#include <glib.h>

/* NULL unless the file has `size` bytes and is as it was written. */
GBytes *packed_cache_map(const char *key, size_t size);
/* A cache that cannot be written costs only time, so failure is ignored. */
void packed_cache_put(const char *key, GBytes *packed);
