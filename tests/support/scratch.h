/* scratch.h: a folder for one test, removed with all that it holds. */
#pragma once
#include <glib.h>

typedef char Scratch; /* the folder's path */

Scratch *scratch_new(void);
void scratch_free(Scratch *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)

/* Writes a file, making its folders, and returns its path. */
char *scratch_write(const Scratch *folder, const char *name, const char *contents);
