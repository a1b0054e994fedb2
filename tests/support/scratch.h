/* scratch.h: a folder for one test, removed with all that it holds. */
#pragma once
#include <glib.h>

typedef char Scratch; /* the folder's path */

Scratch *scratch_new(void);
void scratch_free(Scratch *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)

/* Gives the process an empty home folder. Call it first, before GLib has looked for one; later calls empty it
 * again. GLib's own G_TEST_OPTION_ISOLATE_DIRS leaks, which the address sanitizer reports. */
void scratch_fresh_home(void);

/* Writes a file, making its folders, and returns its path. */
char *scratch_write(const Scratch *folder, const char *name, const char *contents);
