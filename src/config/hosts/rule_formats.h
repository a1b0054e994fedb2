/* rule_formats.h: the ways in which hosts switch off a server or deny a tool outside its entry, read into one
 * form. For rules.c. */
#pragma once
#include "config/hosts/apps.h"
#include "config/jsonc.h"

typedef enum {
    RULE_OFF,      /* the servers that it selects */
    RULE_ONLY,     /* all other servers are off */
    RULE_OVERRIDE, /* those that it selects also get the restrictions in `json` */
    RULE_HIDE,     /* the tools that `pattern` names */
    RULE_ASK,
    RULE_ALLOW, /* it restricts nothing, but the tools that it names need names of their own */
} RuleKind;

/* How a host makes one name of a server's and a tool's. With no `between`, it is the tool's name alone. */
typedef struct {
    const char *before, *between;
} NameForm;

typedef struct {
    RuleKind kind;
    char *file;
    char *folder;           /* the only project in which it holds; NULL for all */
    bool for_project_files; /* it leaves the user's own servers alone */
    bool for_user_files;
    GStrv names, urls, commands; /* globs that select servers; each may be NULL */
    char *json;
    char *pattern;
    GStrv except;          /* patterns that the host lets win over it; or NULL */
    const NameForm *forms; /* ends with one that has no `before` */
} Rule;

void rule_free(void *rule);
/* Adds to `rules`. A rule of the wrong form fails `document`. `holds` is of FileContents. */
void rule_formats_read(GPtrArray *rules, Document *document, unsigned holds, const char *file,
                       const char *folder);
