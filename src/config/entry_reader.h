/* entry_reader.h: what the parts of spec_read share: entry_command.c and entry_remote.c read a transport
 * each. */
#pragma once
#include "config/hosts/apps.h"
#include "config/jsonc.h"
#include "config/spec.h"

typedef struct {
    ServerSpec *spec;
    Document *document;
    Span entry;
    Span transport; /* the object that holds the command or URL: the entry, or its "transport" */
    const HostApp *app;
    Variables variables;
    GPtrArray *warnings; /* of text */
} EntryReader;

/* Only the first problem is kept. */
void entry_problem(EntryReader *r, const char *problem);
/* Takes `text` (may be NULL). After a problem it gives the text unexpanded. */
char *entry_expand(EntryReader *r, char *text, UnsetVariable unset);
/* The first of `keys` that has a value of that type, since hosts differ in their names; else the first. */
const char *entry_key(Span object, const char *const *keys, SpanType type);
/* That member's text, expanded. */
char *entry_text(EntryReader *r, Span object, const char *const *keys);
/* NULL if absent. A relative one is from the workspace. */
char *entry_path(EntryReader *r, const char *key);
