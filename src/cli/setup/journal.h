/* journal.h: all that `setup` has done, for `--undo`. A step is recorded before it is taken, and undoing one
 * that was never taken does no harm, so both commands may be stopped at any point.
 *
 * A step is a JSON object: a change of a file (see change.h); `id` and `project`, for a server that setup
 * registered; or those with `expose`, `config` and `made`, for a glob that it put into a config file.
 *
 * An open Journal keeps every other setup of that state folder waiting. */
#pragma once
#include "base/json/span.h"

typedef struct {
    char *folder;
    GPtrArray *steps; /* of text, oldest first */
    int lock;
} Journal;

/* With `only_read`, it makes no file and takes no lock. */
Journal *journal_open(const char *state_dir, bool only_read, GError **error);
void journal_close(Journal *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_close)

/* A step that is there already is not added again. */
void journal_note(Journal *self, const char *step);
bool journal_save(const Journal *self, GError **error);
/* These two also save. */
bool journal_add(Journal *self, const char *step, GError **error);
bool journal_remove(Journal *self, guint index, GError **error);
/* Whether any step has that text as that member. */
bool journal_has(const Journal *self, const char *key, const char *text);
