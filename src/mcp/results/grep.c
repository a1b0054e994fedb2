#include "mcp/results/grep.h"

#include "mcp/results/content.h"

#include <string.h>

enum { MAX_LINE_BYTES = 1000, NOTES_BYTES = 200, MIN_LINE_BYTES = 100, NUMBER_BYTES = 60 };

GRegex *grep_compile(const char *pattern, bool ignore_case, GError **error) {
    g_autofree char *bounded = g_strconcat("(*LIMIT_HEAP=65536)", pattern, NULL); /* in KB */
    GRegex *regex = g_regex_new(bounded, ignore_case ? G_REGEX_CASELESS : 0, 0, NULL);
    if (!regex)
        fail(error, SB_ERROR_INVALID, "'%.200s' is no valid regular expression", pattern);
    return regex;
}

/* "[ERROR]" and "main()" are valid expressions, but whoever finds them in the text means them as written. */
static bool is_meant_literally(const char *pattern, const char *text, bool ignore_case) {
    return strpbrk(pattern, "[(+?$") && !strpbrk(pattern, "|\\^") && !strstr(pattern, ".*") &&
           (ignore_case ? strcasestr(text, pattern) : strstr(text, pattern));
}

static const char *start_of_character(const char *p) {
    while ((*p & 0xC0) == 0x80)
        p--;
    return p;
}

/* Of a long line, the part around `place`. */
static void write_line(GString *out, const Line *line, char mark, size_t place, size_t max_bytes) {
    g_string_append_printf(out, "%zu%c", line->number, mark);
    if (line->size <= max_bytes) {
        g_string_append_c(g_string_append_len(out, line->start, (gssize)line->size), '\n');
        return;
    }
    size_t first = MIN(place - MIN(place, max_bytes / 4), line->size - max_bytes);
    const char *start = start_of_character(line->start + first);
    const char *end = start_of_character(line->start + first + max_bytes);
    g_string_append_printf(out, "%s%.*s%s [cut from %zu bytes]\n", first ? "…" : "", (int)(end - start),
                           start, first + max_bytes < line->size ? "…" : "", line->size);
}

typedef struct {
    const ResultQuery *query;
    GString *out;
    size_t room, line_bytes;
    Line written;      /* the last that was written, or passed over for good */
    size_t last_match; /* its number */
    size_t resume;     /* the first match that there was no room for, or 0 */
} Listing;

static void add_context(Listing *self, const Line *line) {
    if (self->out->len + MIN(line->size, self->line_bytes) + NUMBER_BYTES <= self->room)
        write_line(self->out, line, '-', 0, self->line_bytes);
    self->written = *line;
}

static void add_match(Listing *self, const Line *line, size_t place) {
    size_t context = self->query->context;
    size_t size = self->out->len;
    if (context && size && self->written.number + context + 1 < line->number)
        g_string_append(self->out, "--\n");
    for (Line before = self->written; context && line_next(&before) && before.number < line->number;)
        if (before.number + context >= line->number)
            write_line(self->out, &before, '-', 0, self->line_bytes);
    write_line(self->out, line, ':', place, self->line_bytes);
    if (self->out->len > self->room) {
        g_string_truncate(self->out, size);
        if (size) {
            self->resume = line->number;
            return;
        }
        write_line(self->out, line, ':', place, self->line_bytes); /* alone, so that a next call gets on */
    }
    self->written = *line;
    self->last_match = line->number;
}

char *grep_run(const ResultQuery *query, const char *text, GError **error) {
    bool literal = is_meant_literally(query->grep, text, query->ignore_case);
    g_autoptr(GRegex) regex = literal ? NULL : grep_compile(query->grep, query->ignore_case, NULL);
    literal = !regex;
    g_autofree char *escaped = literal ? g_regex_escape_string(query->grep, -1) : NULL;
    if (literal && !(regex = grep_compile(escaped, query->ignore_case, error)))
        return NULL;

    g_autoptr(GString) out = g_string_new(NULL);
    Listing listing = {query, out, query->max_bytes - NOTES_BYTES, G_MAXSIZE, .written.next = text};
    if (query->output == QUERY_SHOW)
        listing.line_bytes = CLAMP(listing.room / 2, MIN_LINE_BYTES, MAX_LINE_BYTES);
    size_t matches = 0;
    Line line = {.next = text};
    while (line_next(&line)) {
        if (line.number < query->from)
            continue;
        g_autoptr(GMatchInfo) match = NULL;
        g_autoptr(GError) cause = NULL;
        int place = 0;
        if (g_regex_match_full(regex, line.start, (gssize)line.size, 0, 0, &match, &cause)) {
            matches++;
            if (!listing.resume && g_match_info_fetch_pos(match, 0, &place, NULL))
                add_match(&listing, &line, MAX(place, 0));
        } else if (cause) {
            fail(error, SB_ERROR_LIMIT,
                 "`grep` is too costly to match against line %zu. Use a simpler pattern, with no nested "
                 "repetition.",
                 line.number);
            return NULL;
        } else if (!listing.resume && listing.last_match &&
                   line.number <= listing.last_match + query->context) {
            add_context(&listing, &line);
        }
    }
    if (query->output != QUERY_SHOW) {
        if (!listing.resume)
            return g_string_free(g_steal_pointer(&out), FALSE);
        fail(error, SB_ERROR_LIMIT, "The matches are over %zu MB. Narrow `grep`.", query->max_bytes >> 20);
        return NULL;
    }
    g_string_append_printf(out, "[%zu of %zu lines match", matches, line.number);
    if (query->from > 1)
        g_string_append_printf(out, " from line %zu on", query->from);
    g_string_append(out, literal ? ", taking `grep` as plain text." : ".");
    if (listing.resume)
        g_string_append_printf(out, " For the rest, add \"from\":%zu, or count them with `sql`.",
                               listing.resume);
    if (!matches && !query->ignore_case)
        g_string_append(out, " Case matters, unless \"ignore_case\":true.");
    return g_string_free(g_string_append_c(g_steal_pointer(&out), ']'), FALSE);
}
