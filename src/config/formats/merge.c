#include "config/formats/merge.h"

#include <stdbool.h>

#define NOWHERE (-1)

typedef struct {
    GStrv lines;
    int count;
    GHashTable *places; /* of each line; NOWHERE if it is there twice */
} Text;

static Text text_split(const char *whole) {
    Text self = {g_strsplit(whole, "\n", -1), 0, g_hash_table_new(g_str_hash, g_str_equal)};
    for (; self.lines[self.count]; self.count++) {
        char *line = self.lines[self.count];
        int place = g_hash_table_contains(self.places, line) ? NOWHERE : self.count;
        g_hash_table_insert(self.places, line, GINT_TO_POINTER(place));
    }
    return self;
}

static void text_clear(Text *self) {
    g_hash_table_unref(self->places);
    g_strfreev(self->lines);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Text, text_clear)

static int only_place(const Text *self, const char *line) {
    void *place = NULL;
    return g_hash_table_lookup_extended(self->places, line, NULL, &place) ? GPOINTER_TO_INT(place) : NOWHERE;
}

/* For each line of `base` and for its end, the place in `edited`, or NOWHERE. After a difference, the two are
 * aligned again at a line that each has only once: a brace or a blank line would match anywhere. */
static int *match_lines(const Text *base, const Text *edited) {
    int *places = g_new(int, base->count + 1);
    places[base->count] = edited->count;
    for (int i = 0, j = 0; i < base->count;) {
        if (j < edited->count && g_str_equal(base->lines[i], edited->lines[j])) {
            places[i++] = j++;
            continue;
        }
        int end = i;
        while (end < base->count &&
               (only_place(base, base->lines[end]) == NOWHERE || only_place(edited, base->lines[end]) < j))
            end++;
        int edited_end = end < base->count ? only_place(edited, base->lines[end]) : edited->count;
        for (; end > i && edited_end > j && g_str_equal(base->lines[end - 1], edited->lines[edited_end - 1]);
             end--)
            edited_end--;
        while (i < end)
            places[i++] = NOWHERE;
        j = edited_end;
    }
    return places;
}

/* Lines that replace others stand where the first of those stood. */
static void append_added(GString *out, const Text *edited, const int *places, int line) {
    int from = line ? places[line - 1] + 1 : 0;
    while (places[line] == NOWHERE)
        line++;
    for (; from < places[line]; from++)
        g_string_append_printf(out, "%s\n", edited->lines[from]);
}

/* Whether `first` only rewrote lines here that `second` removed. */
static bool is_moot(const int *in_first, const int *in_second, int line) {
    int end = line;
    for (; in_first[end] == NOWHERE; end++)
        if (in_second[end] != NOWHERE)
            return false;
    return in_first[end] - (line ? in_first[line - 1] + 1 : 0) == end - line;
}

GString *merge_lines(const char *base, const char *first, const char *second) {
    g_auto(Text) old = text_split(base);
    g_auto(Text) one = text_split(first);
    g_auto(Text) other = text_split(second);
    g_autofree int *in_one = match_lines(&old, &one);
    g_autofree int *in_other = match_lines(&old, &other);
    GString *out = g_string_new(NULL);
    for (int line = 0; line <= old.count; line++) {
        if ((!line || in_one[line - 1] != NOWHERE) && !is_moot(in_one, in_other, line))
            append_added(out, &one, in_one, line);
        if (!line || in_other[line - 1] != NOWHERE)
            append_added(out, &other, in_other, line);
        if (line < old.count && in_one[line] != NOWHERE && in_other[line] != NOWHERE)
            g_string_append_printf(out, "%s\n", old.lines[line]);
    }
    return g_string_truncate(out, out->len ? out->len - 1 : 0);
}
