/* env_file.h: the dotenv file that an entry's `envFile` names. */
#pragma once
#include "base/error.h"

/* Adds its NAME=value lines to `env`. Like the hosts it skips any other line, and gives the number of the
 * first in `skipped`, or 0. With `tight_comments`, a # outside quotes starts a comment even with no space
 * before it. */
bool env_file_read(const char *path, bool tight_comments, GStrv *env, int *skipped, GError **error);
