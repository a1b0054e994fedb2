#include "mcp/tools/suggest_ids.h"

#include <string.h>

#define SHOWN 3
#define MAX_COMPARED 200

typedef struct {
    char text[MAX_COMPARED];
    size_t size;
} Folded;

/* Case and separators are what is most often got wrong, so they do not count. */
static Folded fold(const char *text) {
    Folded folded = {.size = 0};
    for (; *text && folded.size < MAX_COMPARED; text++)
        if (!g_ascii_ispunct(*text) && !g_ascii_isspace(*text))
            folded.text[folded.size++] = g_ascii_tolower(*text);
    return folded;
}

/* Levenshtein's, or anything above `limit` if it is that far. */
static size_t distance(const Folded *a, const Folded *b, size_t limit) {
    if (MAX(a->size, b->size) - MIN(a->size, b->size) > limit)
        return limit + 1;
    size_t row[MAX_COMPARED + 1];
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

typedef struct {
    const Tool *tool;
    size_t distance;
} Candidate;

static int by_distance(const void *a, const void *b) {
    return (int)((const Candidate *)a)->distance - (int)((const Candidate *)b)->distance;
}

char *suggest_tool_ids(Backends *backends, const Scope *scope, const char *wanted) {
    const char *dot = strchr(wanted, '.');
    Folded whole = fold(wanted);
    Folded name = fold(dot ? dot + 1 : wanted);
    size_t limit = MAX(2, name.size / 2);
    g_autoptr(GArray) near = g_array_new(FALSE, FALSE, sizeof(Candidate));
    for (size_t s = 0; s < scope->count; s++) {
        const Server *server = scope->servers[s];
        if (backends_state(backends, server->spec, scope->caller.user) == BACKEND_SIGN_IN)
            continue;
        for (size_t t = 0; server->listing && t < server->listing->count; t++) {
            const Tool *tool = &server->listing->tools[t];
            Folded its_id = fold(tool->id);
            Folded its_name = fold(tool->name);
            /* The right name under the wrong server, or under none, is one mistake. */
            size_t as_id = distance(&whole, &its_id, limit);
            size_t as_name = distance(&name, &its_name, limit) + 1;
            Candidate candidate = {tool, MIN(as_id, as_name)};
            if (candidate.distance <= limit &&
                gate_access(scope, server, tool, (Flags){0}) <= ACCESS_NEEDS_FLAG)
                g_array_append_val(near, candidate);
        }
    }
    g_array_sort(near, by_distance);
    GString *ids = g_string_new(NULL);
    for (guint i = 0; i < MIN(near->len, SHOWN); i++)
        g_string_append_printf(ids, "%s%s", i ? ", " : "", g_array_index(near, Candidate, i).tool->id);
    return g_string_free(ids, !near->len);
}
