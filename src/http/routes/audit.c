#include "http/routes/audit.h"

#include "audit/query.h"
#include "auth/audit_actor.h"
#include "base/json/writer.h"

enum { DEFAULT_LIMIT = 100, MAX_LIMIT = 1000 };

static const char *parameter(const char *name, const void *request) {
    return web_query(request, name);
}

static bool read_query(WebRequest *request, AuditQuery *query, GError **error) {
    gint64 limit = DEFAULT_LIMIT;
    const char *format = web_query(request, "format");
    if (!audit_query_parse(query, parameter, request, error) ||
        !audit_parse_number("limit", web_query(request, "limit"), 1, MAX_LIMIT, &limit, error))
        return false;
    query->limit = (guint)limit;
    query->newest_first = text_is_blank(web_query(request, "after"));
    query->project = store_project(request->service->store);
    return !format || list_has((char **)NAMES("json", "jsonl"), format) ||
           fail(error, SB_ERROR_USAGE, "`format` is json or jsonl");
}

static void reply_lines(WebRequest *request, const AuditPage *page) {
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < page->records->len; i++)
        g_string_append_c(g_string_append(out, page->records->pdata[i]), '\n');
    g_autofree char *next = g_strdup_printf("%" G_GINT64_FORMAT, page->last_seq);
    if (page->more)
        web_add_header(request, "X-Next", next);
    web_reply_take(request, 200, "application/x-ndjson", out);
}

static void reply_page(WebRequest *request, const AuditPage *page, bool complete) {
    GString *out = g_string_new("{");
    write_array(out, "records");
    for (guint i = 0; i < page->records->len; i++)
        write_span(out, NULL, span_of(page->records->pdata[i]));
    write_array_end(out);
    if (page->more)
        write_int(out, "next", page->last_seq);
    write_bool(out, "waiting", !complete);
    write_object_end(out);
    web_reply_take(request, 200, "application/json", out);
}

void audit_reply_page(WebRequest *request) {
    AuditQuery query;
    g_auto(AuditPage) page = {0};
    g_autoptr(GError) error = NULL;
    bool valid = read_query(request, &query, &error);
    bool complete = valid && audit_catch_up(request->service->store, NULL);
    web_add_header(request, "Cache-Control", "no-store");
    if (!valid || !audit_log_read(request->service->store, &query, &page, &error))
        web_fail(request, error);
    else if (g_strcmp0(web_query(request, "format"), "jsonl") == 0)
        reply_lines(request, &page);
    else
        reply_page(request, &page, complete);
}

AuditActor audit_admin_of(const WebRequest *request) {
    AuditActor actor = identity_actor(&request->admin);
    actor.kind = "admin";
    return actor;
}
