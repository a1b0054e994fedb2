/* descendants.h: finding a backend's descendants that have left its process group, as a headless browser
 * does.
 *
 * They are known by a random number, set as the backend's limit on file locks. Linux has not enforced that
 * limit since 2.4, but hands it down through fork, exec and setsid, and shows it in /proc. A variable would
 * be lost to `env -i`, and a subreaper would have to be one more process between us and the backend. On other
 * systems these functions do nothing.
 *
 * Threads: any. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef guint64 ProcessTag;
#define NO_PROCESS_TAG 0

/* The same search for a shell, whose $1 is the ProcessTag. It gives process ids. */
#define DESCENDANTS_SHELL_MEMBERS "$(grep -ls \"^Max file locks  *$1 \" /proc/[0-9]*/limits | cut -d/ -f3)"

ProcessTag descendants_new_tag(void);
/* For a child, between fork and exec. With NO_PROCESS_TAG, it gives up any that it has inherited. */
void descendants_join(ProcessTag self);
/* Signals the members that are outside `group`. False if there was no descriptor to look for them with. */
bool descendants_signal(ProcessTag self, GPid group, int number);
