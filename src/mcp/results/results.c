#include "mcp/results/results.h"

#include "base/bounds.h"
#include "base/json/fields.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "base/text.h"
#include "mcp/results/content.h"
#include "mcp/results/outline.h"
#include "mcp/results/query_process.h"
#include "mcp/results/reader.h"

#include <string.h>

enum {
    HANDLE_BYTES = 12,
    SHOWN_BYTES = 16000, /* of a query's answer, and of a page where no limit is set */
    MAX_OUTLINE_BYTES = 5000,
    MIN_FIRST_PAGE_BYTES = 50,
    SHORT_ERROR_BYTES = 4000,
    MAX_QUERY_BYTES = 20000,
    MAX_CONTEXT_LINES = 100,
};

static size_t outline_room(size_t max_bytes) {
    return max_bytes ? MIN(max_bytes - PAGE_FRAME_BYTES, MAX_OUTLINE_BYTES) : MAX_OUTLINE_BYTES;
}

static char *finish_result(GString *out, const Outline *outline, Span is_error) {
    g_string_append_printf(out, "],\"structuredContent\":%s}", outline->structured->str);
    write_span(out, "isError", is_error);
    return g_string_free(g_string_append_c(out, '}'), FALSE);
}

static char *write_outline(const Outline *outline, Span is_error) {
    return finish_result(g_string_append(g_string_new("{\"content\":["), outline->block->str), outline,
                         is_error);
}

/* The call has run and may not bear repeating, so the result must reach the caller somehow. */
static char *write_unkept(Span result, const GError *cause) {
    log_warn("a result goes out whole, as it cannot be kept: %s", cause->message);
    GString *out = g_string_new("{");
    write_members(out, result, NAMES("content"));
    write_array(out, "content");
    for (SpanIter it = span_iter(span_get(result, "content")); span_next(&it);)
        write_span(out, NULL, it.value);
    write_span(
        out, NULL,
        span_of("{\"type\":\"text\",\"text\":\"[The store is full or unavailable, so this result comes "
                "whole and has no handle.]\"}"));
    return g_string_free(g_string_append(out, "]}"), FALSE);
}

static char *keep_all(Service *service, const Identity *identity, Span result, Handling handling) {
    g_autofree char *handle = random_token(HANDLE_BYTES);
    size_t room = handling.max_bytes ? handling.max_bytes - PAGE_FRAME_BYTES : SHOWN_BYTES;
    KeepOptions options = {handle, handling.pii, room, room, .only_copy = true};
    g_autoptr(GError) error = NULL;
    g_autofree char *page = kept_put(service, identity, result, &options, &error);
    if (!page)
        return write_unkept(result, error);
    g_auto(Outline) outline = outline_make(result, handle, outline_room(handling.max_bytes));
    return write_outline(&outline, span_get(result, "isError"));
}

/* Images and audio are of no use in pieces, so they go whole with the first page. NULL if there are none. */
static char *take_out_media(Span result, GString *media) {
    Span content = span_get(result, "content");
    for (SpanIter it = span_iter(content); span_next(&it);)
        if (block_is_media(it.value))
            write_span(media, NULL, it.value);
    if (!media->len)
        return NULL;
    GString *rest = g_string_new("{\"content\":[");
    for (SpanIter it = span_iter(content); span_next(&it);)
        if (!block_is_media(it.value))
            write_span(rest, NULL, it.value);
    write_array_end(rest);
    write_members(rest, result, NAMES("content"));
    return g_string_free(g_string_append_c(rest, '}'), FALSE);
}

static char *keep_pages(Service *service, const Identity *identity, Span result, Handling handling) {
    g_autoptr(GString) media = g_string_new(NULL);
    g_autofree char *rest = take_out_media(result, media);
    result = rest ? span_of(rest) : result;
    if (result.size <= handling.max_bytes)
        return NULL;
    g_autofree char *handle = random_token(HANDLE_BYTES);
    size_t room = handling.max_bytes - PAGE_FRAME_BYTES;
    g_auto(Outline) outline = outline_make(result, handle, MIN(room * 3 / 4, MAX_OUTLINE_BYTES));
    /* A host that shows only structuredContent shows nothing of the page. */
    g_string_append_printf(
        outline.structured,
        ",\"read\":{\"tool_id\":\"" PAGE_TOOL_ID "\",\"args\":{\"handle\":\"%s\",\"page\":1}}", handle);
    size_t taken = MIN(outline.block->len + outline.structured->len, room - MIN_FIRST_PAGE_BYTES);
    KeepOptions options = {handle, handling.pii, room, room - taken, .only_copy = false};
    g_autoptr(GError) error = NULL;
    g_autofree char *page = kept_put(service, identity, result, &options, &error);
    if (!page) {
        log_warn("a long result goes out whole, as its pages cannot be kept: %s", error->message);
        return NULL;
    }
    /* The page's text stays first and its note last, where programs that read pages look for them. */
    GString *out = g_string_new("{\"content\":[");
    SpanIter blocks = span_iter(span_get(span_of(page), "content"));
    span_next(&blocks);
    write_span(out, NULL, blocks.value);
    g_string_append_printf(out, ",%s%s%s", media->str, media->len ? "," : "", outline.block->str);
    span_next(&blocks);
    write_span(out, NULL, blocks.value);
    return finish_result(out, &outline, span_get(result, "isError"));
}

char *results_hold_back(Service *service, const Identity *identity, Span result, Handling handling) {
    /* An error is there to be read, and a handle to it would only be mistaken for the thing that was wanted.
     */
    if (handling.keep && (result.size > SHORT_ERROR_BYTES || !span_is_true(span_get(result, "isError"))))
        return keep_all(service, identity, result, handling);
    bool too_long = handling.max_bytes && result.size > handling.max_bytes;
    return too_long ? keep_pages(service, identity, result, handling) : NULL;
}

static char *read_page(Service *service, const ToolCall *call, Span args, GError **error) {
    g_autofree char *handle = span_string(span_get(args, "handle"));
    double number = span_number(span_get(args, "page"), 0);
    if (!handle || number < 1) {
        fail(error, SB_ERROR_INVALID, PAGE_TOOL_ID " takes a result's `handle` and a `page` number, from 1.");
        return NULL;
    }
    g_autoptr(Kept) kept = kept_open(service, call->identity, handle, error);
    return kept ? kept_read_page(kept, number, error) : NULL;
}

/* Models also send "2" for 2. */
static bool read_count(Span args, const char *name, guint64 max, size_t *count, GError **error) {
    Span value = span_get(args, name);
    g_autofree char *text = span_type(value) == SPAN_STRING ? span_string(value) : span_dup(value);
    guint64 number = 0;
    if (span_is_given(value) && !g_ascii_string_to_unsigned(text, 10, 0, max, &number, NULL))
        return fail(error, SB_ERROR_INVALID, "`%s` must be a whole number from 0 to %" G_GUINT64_FORMAT ".",
                    name, max);
    *count = number;
    return true;
}

static bool read_query(Span args, char **handle, ResultQuery *query, GError **error) {
    static const char usage[] =
        QUERY_TOOL_ID " takes a `handle`, and either `grep` (with `context`, `ignore_case` "
                      "and `from`, if wanted) or `sql`. With neither, it gives the outline.";
    for (SpanIter it = span_iter(args); span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        if (!list_has((char **)NAMES("handle", "grep", "context", "ignore_case", "from", "sql"), name))
            return fail(error, SB_ERROR_INVALID, "`%.100s` is unknown. %s", name, usage);
    }
    if (!field_text(args, "handle", handle, error) || !field_text(args, "grep", &query->grep, error) ||
        !field_text(args, "sql", &query->sql, error) ||
        !read_count(args, "context", MAX_CONTEXT_LINES, &query->context, error) ||
        !read_count(args, "from", G_MAXINT32, &query->from, error))
        return false;
    /* Some models fill in every argument that they know of. */
    if (text_is_blank(query->sql))
        g_clear_pointer(&query->sql, g_free);
    if (query->sql && query->grep && !*query->grep)
        g_clear_pointer(&query->grep, g_free);
    Span ignore_case = span_get(args, "ignore_case");
    query->ignore_case = span_is_true(ignore_case) || span_is_string(ignore_case, "true");
    if (!*handle || (query->grep && query->sql))
        return fail(error, SB_ERROR_INVALID, "%s", usage);
    return args.size <= MAX_QUERY_BYTES ||
           fail(error, SB_ERROR_LIMIT, "A query may have %d bytes. Write a shorter one.", MAX_QUERY_BYTES);
}

static char *query_result(Service *service, const ToolCall *call, Span args, Handling handling,
                          GError **error) {
    g_auto(ResultQuery) query = {.output = QUERY_WHOLE, .max_bytes = MAX_MESSAGE_BYTES / 2};
    if (!handling.keep) {
        /* Half the limit, as the answer is yet to be escaped. */
        query.max_bytes = handling.max_bytes ? MIN(handling.max_bytes / 2, SHOWN_BYTES) : SHOWN_BYTES;
        query.output = QUERY_SHOW;
    }
    g_autofree char *handle = NULL;
    g_auto(ResultReader) reader = {.service = service, .call = call};
    if (!read_query(args, &handle, &query, error) || !result_reader_load(&reader, handle, error))
        return NULL;
    if (!query.grep && !query.sql) {
        g_auto(Outline) outline = outline_make(span_of(reader.result), handle, MAX_OUTLINE_BYTES);
        return write_outline(&outline, (Span){0});
    }
    g_autofree char *answer = query_process_run(&query, span_of(reader.result), call->cancel, error);
    if (!answer)
        return NULL;
    g_autoptr(GString) result = g_string_new("{\"content\":[{\"type\":\"text\"");
    write_string(result, "text", answer);
    g_string_append(result, "}]}");
    handling.pii = kept_is_pii(reader.kept);
    char *instead = results_hold_back(service, call->identity, (Span){result->str, result->len}, handling);
    return instead ? instead : g_string_free(g_steal_pointer(&result), FALSE);
}

bool results_has_tool(const char *tool_id) {
    return g_str_equal(tool_id, PAGE_TOOL_ID) || g_str_equal(tool_id, QUERY_TOOL_ID);
}

char *results_call_tool(Service *service, const ToolCall *call, const char *tool_id, Span args,
                        Handling handling, GError **error) {
    return g_str_equal(tool_id, PAGE_TOOL_ID) ? read_page(service, call, args, error)
                                              : query_result(service, call, args, handling, error);
}
