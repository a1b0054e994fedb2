/* `switchboard audit` */
#include "audit/query.h"
#include "base/log.h"
#include "cli/command.h"

#include <stdio.h>

enum { PAGE_RECORDS = 1000 };
#define ROW "%-19.19s  %-16s  %-16s  %-10s  %s"

static const struct {
    const char *name, *value, *help;
} filters[] = {
    {"actor", "NAME", "Only what this user or admin did"},
    {"token", "ID", "Only what was done with this token"},
    {"action", "ACTION", "Such as call, sign_in, token or backend.add"},
    {"target", "ID", "A tool, or a server with all its tools; a token; a user"},
    {"outcome", "OUTCOME", "Such as ok, withheld or refused"},
    {"since", "TIME", "From a time such as 2027-01-31T09:30:00Z, or an age such as 7d"},
    {"until", "TIME", "Before that time"},
    {"after", "SEQ", "Only what was stored after the record with this seq"},
    {"last", "N", "Only the latest N"},
};
#define FILTERS G_N_ELEMENTS(filters)

typedef struct {
    char *texts[FILTERS];
} Given;

static void given_clear(Given *self) {
    for (size_t i = 0; i < FILTERS; i++)
        g_free(self->texts[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Given, given_clear)

static const char *option(const char *name, const void *data) {
    for (size_t i = 0; i < FILTERS; i++)
        if (g_str_equal(filters[i].name, name))
            return ((const Given *)data)->texts[i];
    return NULL;
}

static char *describe_actor(Span record) {
    g_autofree char *kind = span_string(span_get(record, "actor_kind"));
    g_autofree char *token = span_string(span_get(record, "token_id"));
    char *name = span_is_string(span_get(record, "actor_kind"), "config")
                     ? NULL
                     : span_string(span_get(record, "actor"));
    return name ? name : g_strdup_printf("(%s%s%s)", kind ? kind : "", token ? " " : "", token ? token : "");
}

static void print_row(Span record) {
    g_autoptr(GString) rest = g_string_new(NULL);
    for (const char *const *key = NAMES("target", "reason", "details", "arguments"); *key; key++) {
        Span value = span_get(record, *key);
        g_autofree char *text = span_type(value) == SPAN_STRING ? span_string(value) : span_dup(value);
        if (text)
            g_string_append_printf(rest, "%s%s", rest->len ? "  " : "", text);
    }
    g_autofree char *time = span_string(span_get(record, "time"));
    g_autofree char *actor = describe_actor(record);
    g_autofree char *action = span_string(span_get(record, "action"));
    g_autofree char *outcome = span_string(span_get(record, "outcome"));
    g_autofree char *line = g_strdup_printf(ROW, time ? time : "", actor, action, outcome, rest->str);
    g_autofree char *printable = text_printable(line);
    puts(g_strchomp(printable));
}

/* Walks back over that many records, and has the query begin with the oldest of them. */
static bool keep_last(Store *store, AuditQuery *query, gint64 count, GError **error) {
    AuditQuery back = *query;
    back.newest_first = true;
    for (bool more = true; more && count > 0;) {
        g_auto(AuditPage) page = {0};
        back.limit = (guint)MIN(count, PAGE_RECORDS);
        if (!audit_log_read(store, &back, &page, error))
            return false;
        if (!query->before && page.records->len) /* what comes meanwhile would be more than was asked for */
            query->before = (gint64)span_number(span_get(span_of(page.records->pdata[0]), "seq"), 0) + 1;
        count -= page.records->len;
        more = page.more;
        back.before = page.last_seq;
    }
    query->after = MAX(query->after, back.before - 1);
    return true;
}

static bool print_records(Store *store, AuditQuery query, bool json, GError **error) {
    query.limit = PAGE_RECORDS;
    if (!json)
        printf(ROW "\n", "TIME (UTC)", "ACTOR", "ACTION", "OUTCOME", "TARGET");
    for (bool more = true; more && !ferror(stdout);) {
        g_auto(AuditPage) page = {0};
        if (!audit_log_read(store, &query, &page, error))
            return false;
        for (guint i = 0; i < page.records->len; i++)
            if (json)
                puts(page.records->pdata[i]);
            else
                print_row(span_of(page.records->pdata[i]));
        more = page.more;
        query.after = page.last_seq;
    }
    return !ferror(stdout);
}

static bool run_audit(Invocation *invocation, GError **error) {
    g_auto(Given) given = {0};
    GOptionEntry options[FILTERS + 1] = {0};
    for (size_t i = 0; i < FILTERS; i++) /* as file names, so that no locale converts them */
        options[i] = (GOptionEntry){
            filters[i].name, 0, 0, G_OPTION_ARG_FILENAME, &given.texts[i], filters[i].help, filters[i].value};
    AuditQuery query;
    gint64 last = 0;
    if (!invocation_parse(invocation, options, 0, 0, error) ||
        !audit_query_parse(&query, option, &given, error) ||
        !audit_parse_number("last", option("last", &given), 1, G_MAXINT64, &last, error))
        return false;
    /* A mistyped --state-dir must not read as a log in which nothing happened. */
    g_autoptr(Store) store = invocation_existing_store(invocation, error);
    if (!store)
        return false;
    g_autoptr(GError) behind = NULL;
    if (!audit_catch_up(store, &behind))
        log_warn("the latest records are still in the state folder, and not shown: %s", behind->message);
    return (!last || keep_last(store, &query, last, error)) &&
           print_records(store, query, invocation->json, error);
}

const Command audit_commands[] = {
    {"audit", "", "Show who did what, oldest first; with --json, as JSON Lines", run_audit, true},
    {0},
};
