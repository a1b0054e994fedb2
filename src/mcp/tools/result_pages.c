#include "mcp/tools/result_pages.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "base/text.h"

#include <string.h>

#define KIND "page"
#define KEPT_SECONDS 3600
/* Of all callers' pages. Those that were promised are never evicted; a new result goes out whole instead. */
#define MAX_KEPT_BYTES (256 << 20)
#define FRAME_BYTES 400 /* of a page, for all but its text */
#define HANDLE_BYTES 12

typedef struct {
    Span text; /* part of a JSON string, without the quotes */
    const char *holds;
} Piece;

/* The size of the character or escape at `p`. A surrogate pair counts as one. */
static size_t unit_size(const char *p, const char *end) {
    if (*p != '\\')
        return g_utf8_next_char(p) - p;
    if (p[1] != 'u')
        return 2;
    bool high = g_ascii_xdigit_value(p[2]) == 0xD && g_ascii_xdigit_value(p[3]) / 4 == 2;
    return high && end - p >= 12 && p[6] == '\\' && p[7] == 'u' ? 12 : 6;
}

/* Cuts the string as it was written, so that not even an escape changes. */
static void cut(GArray *pieces, Span string, size_t room, const char *holds) {
    const char *end = string.data + string.size - 1;
    for (const char *p = string.data + 1; p < end;) {
        Piece piece = {{p, 0}, holds};
        for (size_t unit; p < end && piece.text.size + (unit = unit_size(p, end)) <= room; p += unit)
            piece.text.size += unit;
        g_array_append_val(pieces, piece);
    }
}

static bool is_media(Span block) {
    Span type = span_get(block, "type");
    return span_is_string(type, "image") || span_is_string(type, "audio");
}

static bool is_plain_text(Span block) {
    size_t members = 0;
    for (SpanIter it = span_iter(block); span_next(&it);)
        members++;
    return members == 2 && span_is_string(span_get(block, "type"), "text") &&
           span_type(span_get(block, "text")) == SPAN_STRING;
}

typedef struct {
    GString *media; /* blocks, joined by commas */
    Span text;      /* if all the other content is one plain text */
    GString *rest;  /* a JSON string that holds what is left as JSON; empty if nothing is */
} Parts;

static void parts_clear(Parts *self) {
    g_string_free(self->media, TRUE);
    g_string_free(self->rest, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parts, parts_clear)

static Parts take_apart(Span result) {
    Parts parts = {g_string_new(NULL), {0}, g_string_new(NULL)};
    Span content = span_get(result, "content");
    g_autoptr(GString) blocks = g_string_new("[");
    size_t count = 0;
    for (SpanIter it = span_iter(content); span_next(&it);) {
        bool media = is_media(it.value);
        write_span(media ? parts.media : blocks, NULL, it.value);
        if (!media)
            parts.text = ++count == 1 && is_plain_text(it.value) ? span_get(it.value, "text") : (Span){0};
    }
    write_array_end(blocks);
    g_autoptr(GString) rest = g_string_new("{");
    if (!parts.text.data)
        write_span(rest, "content", span_type(content) == SPAN_ARRAY ? span_of(blocks->str) : content);
    write_members(rest, result, NAMES("content", "isError", "resultType"));
    if (rest->len > 1)
        write_string(parts.rest, NULL, g_string_append_c(rest, '}')->str);
    return parts;
}

static char *write_page(const GArray *pieces, guint index, const char *handle, const char *media,
                        Span is_error) {
    const Piece *piece = &g_array_index(pieces, Piece, index);
    g_autoptr(GString) note = g_string_new(NULL);
    g_string_printf(note, "[Page %u of %u of a long result; it holds %s. ", index + 1, pieces->len,
                    piece->holds);
    if (index + 1 < pieces->len)
        g_string_append_printf(note,
                               "For the next, call invoke_read with {\"tool_id\":\"" PAGE_TOOL_ID
                               "\",\"args\":{\"handle\":\"%s\",\"page\":%u}}]",
                               handle, index + 2);
    else
        g_string_append(note, "This is the last.]");
    GString *page = g_string_new("{\"content\":[{\"type\":\"text\",\"text\":\"");
    g_string_append_len(page, piece->text.data, (gssize)piece->text.size);
    g_string_append_printf(page, "\"},%s%s{\"type\":\"text\"", media, *media ? "," : "");
    write_string(page, "text", note->str);
    g_string_append(page, "}]");
    write_span(page, "isError", is_error);
    write_object_end(page);
    return g_string_free(page, FALSE);
}

/* The caller is part of the name, so nobody else's handle finds anything. */
static char *name_page(const Identity *identity, const char *handle, double page) {
    g_autofree char *caller = identity_key(identity);
    g_autofree char *key = g_strdup_printf("%s %s %.17g", caller, handle, page);
    char name[HASH_SIZE];
    hash_text(key, name);
    return g_strdup(name);
}

static bool keep_pages(EphemeralWriter *writer, const Identity *identity, const GArray *pieces,
                       const char *handle, GError **error) {
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autofree EphemeralEntry *entries = g_new(EphemeralEntry, pieces->len);
    for (guint i = 0; i < pieces->len; i++) {
        entries[i] = (EphemeralEntry){name_page(identity, handle, i + 1),
                                      write_page(pieces, i, handle, "", (Span){0})};
        g_ptr_array_add(texts, (char *)entries[i].name);
        g_ptr_array_add(texts, (char *)entries[i].text);
    }
    EphemeralOptions options = {.kind = KIND,
                                .seconds = KEPT_SECONDS,
                                .max_bytes = MAX_KEPT_BYTES,
                                .owner.user = identity->caller.user};
    return ephemeral_writer_put(writer, &options, entries, pieces->len, error);
}

char *result_pages_split(EphemeralWriter *writer, const Identity *identity, Span result, size_t max_bytes) {
    if (!max_bytes || result.size <= max_bytes)
        return NULL;
    g_auto(Parts) parts = take_apart(result);
    if (result.size - parts.media->len <= max_bytes)
        return NULL;
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    if (parts.text.data)
        cut(pieces, parts.text, max_bytes - FRAME_BYTES, "text");
    if (parts.rest->len)
        cut(pieces, span_of(parts.rest->str), max_bytes - FRAME_BYTES, "JSON");
    if (!pieces->len)
        return NULL;
    g_autofree char *handle = random_token(HANDLE_BYTES);
    g_autoptr(GError) error = NULL;
    if (keep_pages(writer, identity, pieces, handle, &error))
        return write_page(pieces, 0, handle, parts.media->str, span_get(result, "isError"));
    log_warn("a long result goes out whole, as its pages cannot be kept: %s", error->message);
    return NULL;
}

char *result_pages_read(EphemeralWriter *writer, const Identity *identity, Span args, GError **error) {
    g_autofree char *handle = span_string(span_get(args, "handle"));
    double number = span_number(span_get(args, "page"), 0);
    if (!handle || number < 1) {
        fail(error, SB_ERROR_INVALID,
             PAGE_TOOL_ID " takes the `handle` and the `page` number that the last page gave.");
        return NULL;
    }
    g_autofree char *name = name_page(identity, handle, number);
    char *page = ephemeral_writer_get(writer, KIND, name);
    if (!page)
        fail(error, SB_ERROR_NOT_FOUND,
             "There is no such page. Pages are kept for an hour, for the caller who got the first; after "
             "that the tool must be called again.");
    return page;
}
