/* review_history.h: what lets a server's reviews outlast a change to its command, URL or credentials.
 *
 * Rows are keyed by definition, so `pkg@1.3` is another backend than `pkg@1.2`. A history key is any text
 * that stays the same across such a change. These work inside the caller's Sql. */
#pragma once
#include "store/engine/sql.h"

bool history_has_joined(Sql *sql, const char *history_key, const BackendKey *key);
/* The definition whose reviews speak for `key`: its own if it has any, or else the last to have joined the
 * history key. The caller frees it. */
char *history_source(Sql *sql, const char *history_key, const BackendKey *key);
/* Adds the definition, with a copy of the reviews that speak for it. Joining twice does nothing. */
void history_join(Sql *sql, const char *history_key, const BackendKey *key);
