/* query.h: the audit log as people ask for it, from the command line or over HTTP.
 *
 * Threads: any. */
#pragma once
#include "store/tables/audit_log.h"

/* Gives the text of a filter by its name, or NULL. */
typedef const char *(*FilterFunc)(const char *name, const void *data);

/* Reads `actor`, `token`, `action`, `target`, `outcome`, `since`, `until`, `after` and `before`. The query
 * borrows their texts. SB_ERROR_USAGE names the one at fault. */
bool audit_query_parse(AuditQuery *query, FilterFunc filter, const void *data, GError **error);
/* A NULL or empty `text` leaves `number` as it is. */
bool audit_parse_number(const char *name, const char *text, gint64 min, gint64 max, gint64 *number,
                        GError **error);

/* Stores what waits in this state folder's journals, so that a reader sees it. False if some still does. */
bool audit_catch_up(Store *store, GError **error);
