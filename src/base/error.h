/* error.h: the error domain of the whole program. The message is for people; the code is for the few
 * callers that act differently by cause. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#define SB_ERROR (sb_error_quark())
GQuark sb_error_quark(void);

typedef enum {
    SB_ERROR_FAILED,
    SB_ERROR_INVALID, /* bad input */
    SB_ERROR_USAGE,   /* a command was called wrongly: exit status 2 */
    SB_ERROR_LIMIT,   /* past a stated limit */
    SB_ERROR_NOT_FOUND,
    SB_ERROR_CONFLICT, /* the name is taken */
    SB_ERROR_FORBIDDEN,
    SB_ERROR_UNAUTHORIZED, /* credentials are missing or were refused */
    SB_ERROR_UNAVAILABLE,  /* the peer could not be reached, so nothing was sent */
    SB_ERROR_BROKEN,       /* the connection failed after something may have been sent */
    SB_ERROR_TIMEOUT,
    SB_ERROR_CANCELLED,
} SbError;

/* Sets `error` and returns false, so that a failure is one statement. */
bool fail(GError **error, SbError code, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool error_is(const GError *error, SbError code);
