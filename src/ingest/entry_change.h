/* entry_change.h: what a change in place makes of a registered entry.
 *
 * What the change leaves out stays, so a secret can be replaced by someone who knows nothing else of the
 * entry. But secrets are never carried to another URL or command: whoever may change a backend may still not
 * read them. */
#pragma once
#include "base/json/span.h"
#include "store/tables/registrations.h"

typedef struct {
    /* An object with any of `type`, `url`, `headers`, `command`, `args`, `env`, `cwd`, `agents` and `shared`.
     * In `headers` and `env`, a null removes that name. */
    Span members;
    const char *auth_value; /* for the header that holds the entry's key, whichever that is; or NULL */
} EntryChange;

/* The new entry, for the caller to free. SB_ERROR_INVALID or SB_ERROR_CONFLICT says what cannot be changed.
 */
char *entry_change_apply(const EntryChange *change, const Registration *row, GError **error);
