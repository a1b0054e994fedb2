/* folders.h: which folder an entry or a rule means. The caller frees every result. */
#pragma once
#include "base/error.h"

/* `path` made absolute: from the home folder if it starts with ~, else from `base` (NULL: the current
 * folder). */
char *folders_resolve(const char *path, const char *base);
bool folders_is_home_relative(const char *path);
/* Whether both name one file or folder, through whatever links. */
bool folders_same(const char *a, const char *b);
/* The home folder, or one above it: too wide to be anybody's project. */
bool folders_holds_home(const char *folder);
/* The folders under which hosts keep the settings that apply here, nearest first: the current one, the root
 * of its repository, and the project that the host names. */
GStrv folders_current(void);
