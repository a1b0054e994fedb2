/* variables.h: `${VAR}` and the editors' variables in a server's entry. */
#pragma once
#include "base/error.h"

typedef struct {
    const char *workspace; /* for ${workspaceFolder} */
    bool bare;             /* `$VAR` counts too, as in Gemini CLI's files */
    GPtrArray *values;     /* optional: collects what came from the environment or a file, for masking */
} Variables;

/* A variable with no value is an error that names it. What is no variable stays as written. */
char *variables_expand(const Variables *self, const char *text, GError **error);
/* Rewrites each `$VAR` as `${VAR}`, so that an entry means the same outside its own file. */
char *variables_brace(const char *text);
/* Adds the NAME=value lines of a dotenv file to `env`. */
bool variables_read_file(const char *path, GStrv *env, GError **error);
