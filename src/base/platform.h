/* platform.h: setting the process up, and the calls that differ between operating systems. */
#pragma once

/* Call first in main, before any thread: starts the libraries, ignores SIGPIPE, raises the limit on open
 * files and tunes the allocator. */
void platform_init(void);
/* Hands freed memory back to the system, after a burst of work. */
void platform_trim_memory(void);
/* The running binary's absolute path. The caller frees it. */
char *platform_executable(void);
/* A path that starts this very program, even once an upgrade has replaced its file. The caller frees it. */
char *platform_running_program(void);
