/* config_watch.h: notices that the config file has changed, or one in which its host keeps rules, and reads
 * it again.
 *
 * It looks at the path each time, where a file monitor would follow one inode: so it also sees a rename over
 * the file, a swapped symbolic link and a folder that is made later.
 *
 * Threads: one at a time. */
#pragma once
#include "config/config.h"

typedef struct {
    const char *path;
    char stamp[HASH_SIZE];    /* of the file's metadata */
    char contents[HASH_SIZE]; /* of its text */
    char rules[HASH_SIZE];    /* of the metadata of the files of rules */
    GError *broken;           /* reported only if it lasts, since editors write in several steps */
} ConfigWatch;

/* The new config, or NULL. A file that is missing, empty or broken gives none. */
Config *config_watch_check(ConfigWatch *self, const Config *current);
void config_watch_clear(ConfigWatch *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ConfigWatch, config_watch_clear)
