/* url.h: the little that backends need of URLs. The caller frees every result. */
#pragma once
#include "base/error.h"

/* NULL unless it is an http:// or https:// URL with a host. Its parts stay escaped. */
GUri *url_parse(const char *url);
bool url_same_origin(GUri *a, GUri *b);
/* The URL's origin followed by `path`. */
char *url_with_path(GUri *uri, const char *path);
/* Its path with no slash at the end, so "" for the root. */
char *url_trimmed_path(GUri *uri);
/* Resolves a reference against `base`. NULL if it leads to another origin, where credentials must not go. */
char *url_resolve_within(const char *base, const char *reference);
/* Adds a field to a form or a query. A NULL `value` adds nothing. */
void form_add(GString *form, const char *name, const char *value);
