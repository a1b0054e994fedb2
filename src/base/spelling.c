#include "base/spelling.h"

#include <glib.h>

Spelling spelling_of(const char *name) {
    Spelling folded = {.size = 0};
    for (; *name && folded.size < SPELLING_MAX_BYTES; name++)
        if (!g_ascii_ispunct(*name) && !g_ascii_isspace(*name))
            folded.text[folded.size++] = g_ascii_tolower(*name);
    return folded;
}

size_t spelling_distance(const Spelling *a, const Spelling *b, size_t limit) {
    if (MAX(a->size, b->size) - MIN(a->size, b->size) > limit)
        return limit + 1;
    size_t row[SPELLING_MAX_BYTES + 1];
    for (size_t j = 0; j <= b->size; j++)
        row[j] = j;
    for (size_t i = 1; i <= a->size; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b->size; j++) {
            size_t replaced = diagonal + (a->text[i - 1] != b->text[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b->size];
}

int spelling_nearest(const char *name, const char *const *names, bool *exact) {
    Spelling given = spelling_of(name);
    size_t limit = given.size >= 8 ? 2 : given.size >= 4;
    size_t least = limit + 1;
    int nearest = -1;
    for (int i = 0; names[i]; i++) {
        Spelling known = spelling_of(names[i]);
        size_t distance = spelling_distance(&given, &known, limit);
        if (distance < least) {
            least = distance;
            nearest = i;
        }
    }
    if (exact)
        *exact = least == 0;
    return nearest;
}
