/* signed_token.h: JSON that a client holds for us and cannot alter. It is signed with a secret of the store,
 * so every replica can check it, also after a restart. It is not encrypted.
 *
 * `purpose` keeps one kind from passing for another. `binding` is signed but not carried: a ticket opens only
 * for the same text, such as the caller's identity. */
#pragma once
#include "base/json/span.h"
#include "store/store.h"

/* Of A-Za-z0-9_.- alone. The caller frees it. */
char *signed_token_make(const Store *store, const char *purpose, const char *binding, const char *json);
/* The JSON, or NULL if the ticket is not ours. The caller frees it. */
char *signed_token_open(const Store *store, const char *purpose, const char *binding, const char *ticket);
/* The same, for a ticket that grants nothing, and so may outlast a rotation of the key while this process
 * runs. */
char *signed_token_open_lasting(const Store *store, const char *purpose, const char *binding,
                                const char *ticket);
