/* A result is stored as a head and its chunks. A chunk is a run of whole pages, so reading a page costs one
 * chunk however long the result is, and reading it whole costs few rows however short the pages are. The head
 * lists how many pages each chunk has; where they are cut follows from their room. */
#include "mcp/results/kept.h"

#include "base/json/writer.h"
#include "base/text.h"

#include <string.h>

#define KIND EPHEMERAL_RESULT
#define KEPT_SECONDS 3600
/* Of all callers' results. Those that were promised are never evicted; a new one goes out whole instead. */
#define MAX_KEPT_BYTES (1 << 30)
#define MAX_USER_BYTES (MAX_KEPT_BYTES / 2) /* so that a runaway agent leaves room for the rest */
#define CHUNK_BYTES (256 << 10)
#define FEW_ROWS 5 /* a head and about a megabyte */
#define MAX_UNIT_BYTES 12

/* The size of the character or escape at `p`. A surrogate pair counts as one. */
static size_t unit_size(const char *p, const char *end) {
    if (*p != '\\')
        return g_utf8_next_char(p) - p;
    if (p[1] != 'u')
        return 2;
    bool high = g_ascii_xdigit_value(p[2]) == 0xD && g_ascii_xdigit_value(p[3]) / 4 == 2;
    return high && end - p >= MAX_UNIT_BYTES && p[6] == '\\' && p[7] == 'u' ? MAX_UNIT_BYTES : 6;
}

static Span cut_page(const char *start, const char *end, size_t room) {
    g_assert(room >= MAX_UNIT_BYTES);
    const char *p = start;
    for (size_t unit; p < end && p - start + (unit = unit_size(p, end)) <= room;)
        p += unit;
    return (Span){start, p - start};
}

static char *write_page(Span text, bool is_json, size_t number, size_t pages, const char *handle) {
    g_autoptr(GString) note = g_string_new(NULL);
    g_string_printf(note, "[Page %zu of %zu of a long result; it holds %s. ", number, pages,
                    is_json ? "JSON" : "text");
    if (number < pages)
        g_string_append_printf(note,
                               "For the next, call invoke_read with {\"tool_id\":\"" PAGE_TOOL_ID
                               "\",\"args\":{\"handle\":\"%s\",\"page\":%zu}}]",
                               handle, number + 1);
    else
        g_string_append(note, "This is the last.]");
    GString *page = g_string_new("{\"content\":[{\"type\":\"text\",\"text\":\"");
    g_string_append_len(page, text.data, (gssize)text.size);
    g_string_append(page, "\"},{\"type\":\"text\"");
    write_string(page, "text", note->str);
    return g_string_free(g_string_append(page, "}]}"), FALSE);
}

/* The caller is part of the name, so nobody else's handle finds anything. Row 0 is the head. */
static char *name_row(const Identity *identity, const char *handle, size_t row) {
    g_autofree char *caller = identity_key(identity);
    g_autofree char *key = g_strdup_printf("%s %zu %s", caller, row, handle);
    char name[HASH_SIZE];
    hash_text(key, name);
    return g_strdup(name);
}

/* The string of content that is one text block with nothing else to it; absent for any other. */
static Span only_text(Span content) {
    SpanIter blocks = span_iter(content);
    if (blocks.in_object || !span_next(&blocks))
        return (Span){0};
    Span block = blocks.value;
    size_t members = 0;
    for (SpanIter it = span_iter(block); span_next(&it);)
        members++;
    Span field[2];
    span_pick(block, NAMES("type", "text"), field);
    bool plain = members == 2 && span_is_string(field[0], "text") && span_type(field[1]) == SPAN_STRING;
    return plain && !span_next(&blocks) ? field[1] : (Span){0};
}

/* A JSON string that holds the result but for `content`, if that is paged as text. NULL if nothing is left.
 */
static char *write_rest(Span result, bool with_content) {
    g_autoptr(GString) rest = g_string_new("{");
    write_members(rest, result,
                  with_content ? NAMES("isError", "resultType") : NAMES("content", "isError", "resultType"));
    if (rest->len == 1 && !with_content)
        return NULL;
    GString *string = g_string_new(NULL);
    write_string(string, NULL, g_string_append_c(rest, '}')->str);
    return g_string_free(string, FALSE);
}

typedef struct {
    const KeepOptions *options;
    GString *head;
    GPtrArray *rows; /* the chunks */
    size_t pages;
} Cutter;

static void add_chunks(Cutter *self, const char *key, Span string) {
    if (!string.data)
        return;
    write_array(self->head, key);
    const char *end = string.data + string.size - 1;
    for (const char *p = string.data + 1; p < end;) {
        const char *chunk = p;
        size_t before = self->pages;
        while (p < end && p - chunk < CHUNK_BYTES)
            p += cut_page(p, end, self->pages++ ? self->options->room : self->options->first_room).size;
        g_ptr_array_add(self->rows, g_strndup(chunk, p - chunk));
        write_int(self->head, NULL, (gint64)(self->pages - before));
    }
    write_array_end(self->head);
}

static bool store_rows(Service *service, const Identity *identity, const KeepOptions *keep,
                       const GPtrArray *rows, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree EphemeralEntry *entries = g_new(EphemeralEntry, rows->len);
    for (guint i = 0; i < rows->len; i++) {
        g_ptr_array_add(names, name_row(identity, keep->handle, i));
        entries[i] = (EphemeralEntry){names->pdata[i], rows->pdata[i]};
    }
    EphemeralOptions options = {.kind = KIND,
                                .seconds = KEPT_SECONDS,
                                .max_bytes = MAX_KEPT_BYTES,
                                .max_user_bytes = MAX_USER_BYTES,
                                .owner.user = identity->caller.user};
    /* The writer waits only a moment, after which a command would exit or another replica be asked. So what
     * takes longer to write, or cannot be done without, goes to it only if the store stays locked. */
    if (keep->only_copy || rows->len > FEW_ROWS) {
        g_autoptr(GError) cause = NULL;
        if (ephemeral_put(service->store, &options, entries, rows->len, &cause))
            return true;
        if (!g_error_matches(cause, STORE_ERROR, STORE_ERROR_BUSY))
            return fail(error, SB_ERROR_UNAVAILABLE, "%s", cause->message);
    }
    return ephemeral_writer_put(service->ephemeral, &options, entries, rows->len, error);
}

char *kept_put(Service *service, const Identity *identity, Span result, const KeepOptions *options,
               GError **error) {
    Span text = only_text(span_get(result, "content"));
    g_autofree char *rest = write_rest(result, !text.data);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    Cutter cutter = {options, g_string_new("{"), rows, 0};
    add_chunks(&cutter, "text", text);
    add_chunks(&cutter, "json", span_of(rest));
    g_clear_pointer(&rest, g_free);
    write_int(cutter.head, "pages", (gint64)cutter.pages);
    write_int(cutter.head, "room", (gint64)options->room);
    write_int(cutter.head, "first_room", (gint64)options->first_room);
    write_int(cutter.head, "size", (gint64)result.size);
    write_bool(cutter.head, "pii", options->pii);
    write_bool(cutter.head, "error", span_is_true(span_get(result, "isError")));
    g_ptr_array_insert(rows, 0, g_string_free(g_string_append_c(cutter.head, '}'), FALSE));
    if (!store_rows(service, identity, options, rows, error))
        return NULL;
    const char *first = rows->len > 1 ? rows->pdata[1] : "";
    return write_page(cut_page(first, first + strlen(first), options->first_room),
                      text.size <= strlen("\"\""), 1, cutter.pages, options->handle);
}

struct Kept {
    Service *service;
    const Identity *identity;
    char *handle, *head;
};

static char *read_row(const Kept *self, size_t row, GError **error) {
    g_autofree char *name = name_row(self->identity, self->handle, row);
    char *text = ephemeral_writer_get(self->service->ephemeral, KIND, name);
    if (!text)
        fail(error, SB_ERROR_NOT_FOUND,
             "There is no such handle, and so no such page or result. A result is kept for an hour, for the "
             "caller who got its handle; after that the tool must be called again.");
    return text;
}

Kept *kept_open(Service *service, const Identity *identity, const char *handle, GError **error) {
    g_autoptr(Kept) self = g_new(Kept, 1);
    *self = (Kept){service, identity, g_strdup(handle), NULL};
    self->head = read_row(self, 0, error);
    return self->head ? g_steal_pointer(&self) : NULL;
}

void kept_free(Kept *self) {
    g_free(self->handle);
    g_free(self->head);
    g_free(self);
}

static Span head_get(const Kept *self, const char *key) {
    return span_get(span_of(self->head), key);
}

static size_t head_number(const Kept *self, const char *key) {
    return (size_t)span_number(head_get(self, key), 0);
}

bool kept_is_pii(const Kept *self) {
    return span_is_true(head_get(self, "pii"));
}

bool kept_is_error(const Kept *self) {
    return span_is_true(head_get(self, "error"));
}

size_t kept_size(const Kept *self) {
    return head_number(self, "size");
}

/* Appends, as one JSON string, the chunks that the head lists under `key`. They start after `*row`. */
static bool join_chunks(const Kept *self, const char *key, size_t *row, GString *out, GError **error) {
    g_string_append_c(out, '"');
    for (SpanIter it = span_iter(head_get(self, key)); span_next(&it);) {
        g_autofree char *chunk = read_row(self, ++*row, error);
        if (!chunk)
            return false;
        g_string_append(out, chunk);
    }
    g_string_append_c(out, '"');
    return true;
}

char *kept_read_whole(const Kept *self, GError **error) {
    size_t row = 0;
    g_autoptr(GString) result = g_string_append_c(g_string_sized_new(kept_size(self)), '{');
    if (head_get(self, "text").data) {
        g_string_append(result, "\"content\":[{\"type\":\"text\",\"text\":");
        if (!join_chunks(self, "text", &row, result, error))
            return NULL;
        g_string_append(result, "}]");
    }
    g_autoptr(GString) string = g_string_new(NULL);
    if (!join_chunks(self, "json", &row, string, error))
        return NULL;
    g_autofree char *rest = span_string((Span){string->str, string->len});
    write_members(result, span_of(rest), NULL);
    return g_string_free(g_string_append_c(g_steal_pointer(&result), '}'), FALSE);
}

char *kept_read_page(const Kept *self, double number, GError **error) {
    size_t pages = head_number(self, "pages");
    if (number < 1 || number > (double)pages || number != (double)(size_t)number) {
        fail(error, SB_ERROR_NOT_FOUND, "There is no such page: this result has %zu.", pages);
        return NULL;
    }
    size_t row = 0;
    size_t passed = 0; /* the pages of the chunks before `row` */
    for (int is_json = 0; is_json < 2; is_json++) {
        for (SpanIter it = span_iter(head_get(self, is_json ? "json" : "text")); span_next(&it);) {
            size_t count = (size_t)span_number(it.value, 0);
            row++;
            if (passed + count < (size_t)number) {
                passed += count;
                continue;
            }
            g_autofree char *chunk = read_row(self, row, error);
            if (!chunk)
                return NULL;
            const char *end = chunk + strlen(chunk);
            size_t room = head_number(self, "room");
            Span page = {chunk, 0};
            while (passed < (size_t)number)
                page =
                    cut_page(page.data + page.size, end, passed++ ? room : head_number(self, "first_room"));
            return write_page(page, is_json, passed, pages, self->handle);
        }
    }
    g_assert_not_reached();
}
