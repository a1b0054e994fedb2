/* rewrite.h: replaces a file that another program may be using, so that it is never seen half written and
 * nobody's edit is lost. */
#pragma once
#include "base/error.h"

/* Changes `text`. It may be called again, if the file has changed meanwhile. */
typedef bool (*RewriteFunc)(GString *text, void *data, GError **error);

/* Follows links, and keeps the file's mode and owner. A file that is missing reads as empty. */
bool rewrite_file(const char *path, RewriteFunc change, void *data, GError **error);
/* Fails if it cannot be replaced, as when a package manager owns it. */
bool rewrite_is_possible(const char *path, GError **error);
/* NULL on failure. */
GString *rewrite_read(const char *path, GError **error);
