/* variables.h: `${VAR}` and the editors' variables in a server's entry. */
#pragma once
#include "base/error.h"

typedef enum {
    SYNTAX_BRACED,   /* ${VAR}, ${env:VAR}, ${file:PATH} and the editors' own */
    SYNTAX_BARE,     /* $VAR too */
    SYNTAX_OPENCODE, /* only {env:VAR} and {file:PATH} */
    SYNTAX_NONE,
} VariableSyntax;

/* What becomes of a variable that has no value. */
typedef enum {
    UNSET_FAILS,
    UNSET_STAYS, /* as written; but ${env:VAR} fails, since no command would know that form */
    UNSET_EMPTY,
} UnsetVariable;

typedef struct {
    const char *workspace; /* for ${workspaceFolder} and relative files */
    VariableSyntax syntax;
    UnsetVariable unset;
    char **own;         /* optional: NAME=value, for what our environment lacks */
    GPtrArray *values;  /* optional: collects what came from an environment or a file, for masking */
    GPtrArray *missing; /* optional: collects the names that were unset and did not fail */
} Variables;

/* An error names the variable. What is no variable stays as written. */
char *variables_expand(const Variables *self, const char *text, GError **error);
/* Adds the name of each variable in `text`, the editors' own included, to `names`. */
void variables_list(VariableSyntax syntax, const char *text, GPtrArray *names);
/* From our environment. A host that is asked to pass on one that it lacks may pass the placeholder instead,
 * which counts as unset. */
const char *variables_get(const char *name);
