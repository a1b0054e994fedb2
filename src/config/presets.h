/* presets.h: the front door's table of agent presets, and who may use which.
 *
 * Threads: immutable once read. */
#pragma once
#include "config/jsonc.h"

typedef enum { CREDENTIAL_NONE, CREDENTIAL_READ, CREDENTIAL_WRITE } Credential;

typedef struct {
    char *name, *description, *machine;
    double max_minutes;
    Credential credential;
    bool routable;
    bool self_serve; /* any user may attach a server to it */
    bool stock;      /* a default row whose description is unchanged, so the trained classifier knows it */
    GStrv examples;  /* or NULL */
} Preset;

typedef struct {
    Preset *rows;
    size_t count;
    const Preset *fallback; /* `routing.default` */
    bool automatic, sources;
    GStrv default_allowlist; /* NULL: every preset */
    GHashTable *allowlists;  /* user to GStrv */
} Presets;

/* Reads `routing`, and `presets` under each of `users`. Mistakes fail `document`. */
void presets_read(Presets *self, Document *document);
void presets_clear(Presets *self);

const Preset *presets_find(const Presets *self, const char *name); /* NULL if absent */
/* The names that `user` (may be NULL) may use: their own list, or the default one. NULL if there is neither.
 */
char *const *presets_allowlist(const Presets *self, const char *user);
/* Whether the allowlist of `user` (may be NULL) holds the preset. */
bool presets_allow(const Presets *self, const char *user, const Preset *preset);
/* Negative if `a` is the less capable. Both are rows of one table. */
int preset_compare(const Preset *a, const Preset *b);
