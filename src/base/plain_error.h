/* plain_error.h: errors that are wholly in our own words, and so may be shown to anyone. Any other may quote
 * a backend or its entry. The mark survives a copy, but not being quoted in a new error. */
#pragma once
#include "base/error.h"

/* As fail(). The arguments hold nothing of a backend's. */
bool fail_plainly(GError **error, SbError code, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool error_is_plain(const GError *error);
