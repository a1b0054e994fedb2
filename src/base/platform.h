/* platform.h: setting the process up, and the calls that differ between operating systems. */
#pragma once
#include <stdbool.h>

/* Call first in main, before any thread: starts the libraries, ignores SIGPIPE, raises the limit on open
 * files and tunes the allocator. */
void platform_init(void);
/* Call next, with argv[0]. */
void platform_started_as(const char *name);
/* Hands freed memory back to the system, after a burst of work. */
void platform_trim_memory(void);
/* The running binary's absolute path. If it was started through a link, this is the link, which outlasts an
 * upgrade: Homebrew keeps each version in a folder of its own. The caller frees it. */
char *platform_executable(void);
/* A path that starts this program: on Linux this very one, even once an upgrade has replaced its file. The
 * caller frees it. */
char *platform_running_program(void);
/* Makes a new socket non-blocking, and closed on exec. Our own children inherit nothing meanwhile, since GLib
 * closes what it is not told to pass. */
void platform_prepare_socket(int socket);
/* Whether reading standard input would return at once. */
bool platform_input_ready(void);
