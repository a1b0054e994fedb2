#include "audit/query.h"

#include "base/text.h"
#include "store/audit_journal.h"

#include <string.h>

#define MAX_AGE_SECONDS (50 * 365 * 86400.0)
enum { CATCH_UP_WAIT_MS = 2000 };

static const char *given(FilterFunc filter, const void *data, const char *name) {
    const char *text = filter(name, data);
    return text_is_blank(text) ? NULL : text;
}

/* 0 unless `text` is a duration. */
static gint64 time_ago(const char *text) {
    static const char units[] = "smhd";
    static const double unit_seconds[] = {1, 60, 3600, 86400};
    char *unit = NULL;
    double count = g_ascii_strtod(text, &unit);
    const char *place = unit != text && strlen(unit) == 1 ? strchr(units, *unit) : NULL;
    if (!place || !(count >= 0))
        return 0;
    double seconds = MIN(count * unit_seconds[place - units], MAX_AGE_SECONDS);
    return g_get_real_time() - (gint64)(seconds * G_USEC_PER_SEC);
}

static bool parse_time(const char *name, const char *text, gint64 *micros, GError **error) {
    if (!text || (*micros = time_ago(text)))
        return true;
    g_autofree char *whole = g_strconcat(text, strlen(text) == strlen("2027-01-31") ? "T00:00:00" : "", NULL);
    /* In a URL, the plus of a time zone reads as a space. */
    char *space = strrchr(whole, ' ');
    if (space && space - whole > (gssize)strlen("2027-01-31"))
        *space = '+';
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, utc);
    if (!time)
        return fail(
            error, SB_ERROR_USAGE,
            "`%s` takes a time such as 2027-01-31 or 2027-01-31T09:30:00Z, or an age such as 90m or 7d",
            name);
    *micros = MAX(g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time), 1);
    return true;
}

bool audit_parse_number(const char *name, const char *text, gint64 min, gint64 max, gint64 *number,
                        GError **error) {
    if (text_is_blank(text) || g_ascii_string_to_signed(text, 10, min, max, number, NULL))
        return true;
    if (max == G_MAXINT64)
        return fail(error, SB_ERROR_USAGE, "`%s` takes a whole number from %" G_GINT64_FORMAT " on", name,
                    min);
    return fail(error, SB_ERROR_USAGE,
                "`%s` takes a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, name, min, max);
}

bool audit_query_parse(AuditQuery *query, FilterFunc filter, const void *data, GError **error) {
    *query = (AuditQuery){.actor = given(filter, data, "actor"),
                          .token_id = given(filter, data, "token"),
                          .action = given(filter, data, "action"),
                          .target = given(filter, data, "target"),
                          .outcome = given(filter, data, "outcome")};
    return parse_time("since", given(filter, data, "since"), &query->since, error) &&
           parse_time("until", given(filter, data, "until"), &query->until, error) &&
           audit_parse_number("after", filter("after", data), 0, G_MAXINT64, &query->after, error) &&
           audit_parse_number("before", filter("before", data), 1, G_MAXINT64, &query->before, error);
}

bool audit_catch_up(Store *store, GError **error) {
    return audit_journals_deliver(store, JOURNALS_ALL, CATCH_UP_WAIT_MS, error);
}
