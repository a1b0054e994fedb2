/* secrets.h: keeps what a backend was given in confidence out of logs, errors and listings. */
#pragma once
#include "config/spec.h"

/* `text` with each of the backend's secrets replaced by "***". NULL gives NULL. */
char *secrets_mask(const ServerSpec *spec, const char *text);
/* The same for the message of `error`, which may be NULL. */
void secrets_mask_error(const ServerSpec *spec, GError *error);
/* JSON text, masked more sparingly for a reader who must act on it: only what is surely a credential
 * goes, and not such values as a database's name. */
char *secrets_mask_credentials(const ServerSpec *spec, Span json);
/* The same, for values that are not the entry's. */
char *secrets_mask_in_json(Span json, char *const *values);
/* A call's arguments, fit to be kept: without the backend's credentials, or what is named like one. `spec`
 * may be NULL. */
char *secrets_mask_arguments(const ServerSpec *spec, Span json);
/* What a listing shows of a backend: a URL's origin, or a command's program and package. Any other part
 * might be a key. */
char *secrets_safe_target(const ServerSpec *spec);
/* For spec_read. `expanded` holds the values of the variables that the entry used. */
GStrv secrets_collect(const ServerSpec *spec, const GPtrArray *expanded);
