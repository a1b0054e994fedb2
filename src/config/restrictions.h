/* restrictions.h: all that an entry says against its own server or tools, under the names that any host uses.
 *
 * The same members make up a rule that a host keeps outside the entry, with a few more: see hosts/rules.h.
 * Threads: immutable once read. */
#pragma once
#include "config/jsonc.h"

typedef enum {
    FILTER_ONLY, /* all other tools are hidden */
    FILTER_HIDE,
    FILTER_ASK, /* each call is put to the person */
} FilterKind;

typedef struct {
    FilterKind kind;
    char *source;   /* the key or file that it came from, for messages */
    GStrv patterns; /* tools' names or globs, as written */
    GStrv bare;     /* the same, each without the server's name before it or "(...)" after it */
    GStrv except;   /* or NULL */
    bool general;   /* it was not written for this server alone, so it need not match any tool */
} ToolFilter;

typedef struct {
    bool off;
    char *unsupported;  /* why a restriction cannot be honoured, so that the server must not run; or NULL */
    GPtrArray *filters; /* of ToolFilter: each applies, whatever the others say */
} Restrictions;

/* A restriction of the wrong form fails `document`. Adds to `warnings` (of text). */
void restrictions_read(Restrictions *self, Document *document, const char *id, Span entry,
                       GPtrArray *warnings);
/* Then adds those of a JSON array of rules that apply in this folder. One of the wrong form is `unsupported`.
 */
void restrictions_add_rules(Restrictions *self, const char *id, Span entry, Span rules, GPtrArray *warnings);
void restrictions_clear(Restrictions *self);
/* Copies the members of `entry` that restrict it into the open object, or only those that are about its
 * tools. False if there are none. */
bool restrictions_copy(GString *out, Span entry, bool tools_only);

bool restrictions_hide(const Restrictions *self, const char *tool);
bool restrictions_ask(const Restrictions *self, const char *tool);
/* Whether the filter's pattern at `index` names the tool. */
bool filter_pattern_matches(const ToolFilter *self, size_t index, const char *tool);
/* A name or a glob. One that only takes away is read `loosely`: whatever the case and separators, and also as
 * a regular expression if it looks like one. */
bool pattern_matches(const char *pattern, const char *name, bool loosely);
bool pattern_is_glob(const char *pattern);
