/* descendants.h: finding a backend's descendants that have left its process group, as a headless browser
 * does.
 *
 * They are known by a random number. On Linux it is set as the backend's limit on file locks. Linux has not
 * enforced that limit since 2.4, but hands it down through fork, exec and setsid, and shows it in /proc. A
 * subreaper would have to be one more process between us and the backend. Elsewhere the number is a variable,
 * which `ps` shows, so a descendant that clears its environment is missed.
 *
 * Threads: any. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef guint64 ProcessTag;
#define NO_PROCESS_TAG 0

/* The same search for a shell, whose $1 is the ProcessTag. It gives process ids. */
extern const char descendants_shell_members[];

ProcessTag descendants_new_tag(void);
/* Takes the environment that a backend will get, and returns it with anything that the tag needs. */
GStrv descendants_mark(ProcessTag self, GStrv env);
/* Makes it this process's own, which children then inherit, or with NO_PROCESS_TAG gives up any. Returns the
 * one that it had. */
ProcessTag descendants_wear(ProcessTag self);
/* Signals the members that are outside `group`. False if there was no descriptor to look for them with. */
bool descendants_signal(ProcessTag self, GPid group, int number);
