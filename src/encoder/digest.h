/* digest.h: the SHA-256 of a model's file, remembered between runs.
 *
 * Hashing the weights takes longer than the rest of a warm start. So each result is noted in the user's
 * cache, beside the file's inode, size and times, and any change to the file has it hashed again.
 * Threads: any, in any number of processes. */
#pragma once
#include "base/error.h"

/* In hex, for g_free(). */
char *digest_file(const char *path, GError **error);

/* Whether the file is as it was when it was last hashed. */
bool digest_is_known(const char *path);

/* Notes the digest of a file that was hashed as it was written. */
void digest_remember(const char *path, const char *digest);

/* Has the next digest_file() read the file, for damage that leaves its times alone. */
void digest_forget(const char *path);
