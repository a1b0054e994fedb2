/* splice.h: adds or removes one member of a JSON, TOML or YAML file, and leaves every other byte alone.
 *
 * `name` tells the format, as for document_parse. `keys` lead from the top to the member. Each result is
 * parsed again, and must differ from the original in that member alone; if not, the call fails and `text` is
 * as it was.
 *
 * Threads: any. */
#pragma once
#include "base/json/span.h"

typedef struct {
    Span value;
    const char *written; /* optional: from splice_written, to be used if it fits */
    const char *before;  /* optional: the key of the member that it should precede */
} NewMember;

/* One that is absent is no error. */
bool splice_remove(GString *text, const char *name, const char *const *keys, GError **error);
/* The members of `parent` whose keys are in the set `names`, at the cost of removing one. */
bool splice_remove_all(GString *text, const char *name, const char *const *parent, GHashTable *names,
                       GError **error);
/* The member must be absent. */
bool splice_insert(GString *text, const char *name, const char *const *keys, const NewMember *member,
                   GError **error);
/* Replaces it where it stands, or adds it. */
bool splice_set(GString *text, const char *name, const char *const *keys, Span value, GError **error);
/* The member with its key, comments and layout; NULL if it cannot stand apart. The caller frees it. */
char *splice_written(const char *text, const char *name, const char *const *keys);

/* Adds a string to the list at `keys`, which is made if need be, or takes it out. */
bool splice_item(GString *text, const char *name, const char *const *keys, const char *item, bool present,
                 GError **error);

/* The value at `keys`. */
Span span_at(Span root, const char *const *keys);
/* Whether two values mean the same, whatever their spacing and the order of their members. */
bool span_means_same(Span a, Span b);
