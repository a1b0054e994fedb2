/* challenge.h: what a backend asks for in `WWW-Authenticate`, and sets of OAuth scopes.
 * The caller frees every result. */
#pragma once
#include "base/error.h"

/* A parameter of the header's Bearer challenge, unquoted. NULL if there is none. Accepts a NULL header. */
char *challenge_get(const char *header, const char *name);

/* Scopes are separated by spaces, and NULL holds none. */
char *scopes_join(const char *first, const char *second); /* each once; NULL if there is none */
bool scopes_cover(const char *held, const char *wanted);
