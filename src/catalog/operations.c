#include "catalog/operations.h"

#include "base/text.h"
#include "catalog/words.h"

#include <string.h>

enum { MAX_DEPTH = 8, MAX_VISITS = 2000, MAX_NAME_BYTES = 60, MAX_SEARCHED_CHARS = 4000 };

typedef struct {
    const Tool *tool;
    GArray *found;
    size_t visits;
} Walk;

static void operation_clear(void *data) {
    Operation *self = data;
    g_free(self->name);
    g_free(self->description);
}

/* Other enums, such as a sort order, change how a job is done and not which. */
static bool chooses_the_job(Span key) {
    g_autofree char *name = span_string(key);
    g_auto(GStrv) words = words_split(name ? name : "");
    guint count = g_strv_length(words);
    const char *const *choosers = NAMES("action", "actions", "operation", "operations", "op", "method",
                                        "command", "subcommand", "verb", "function");
    return count && (g_strv_contains(choosers, words[count - 1]) ||
                     (count == 2 && g_strv_contains(choosers, words[0]) &&
                      g_strv_contains(NAMES("type", "name"), words[1])));
}

/* The rest of a line such as "- merge: Merge the branch" or "2. `merge` - Merge the branch"; or NULL. */
static char *gloss_in(const char *whole, const char *name) {
    g_autofree char *text = text_cut(whole ? whole : "", MAX_SEARCHED_CHARS);
    for (const char *at = text; (at = strstr(at, name)); at++) {
        const char *after = at + strlen(name);
        after += strspn(after, "`'\"* ");
        bool whole_word = at == text || !(g_ascii_isalnum(at[-1]) || at[-1] == '_');
        if (whole_word && *after && (strchr(":(=", *after) || g_str_has_prefix(after, "- ")))
            return g_strndup(after + 1, strcspn(after + 1, *after == '(' ? ")\n" : ".;\n"));
    }
    return NULL;
}

static void add_operation(const Walk *self, Span value, Span own_words, Span shared_words) {
    g_autofree char *name = span_string(value);
    if (text_is_blank(name) || strlen(name) > MAX_NAME_BYTES || self->found->len == MAX_OPERATIONS)
        return;
    for (guint i = 0; i < self->found->len; i++)
        if (g_str_equal(g_array_index(self->found, Operation, i).name, name))
            return;
    g_autofree char *shared = span_string(shared_words);
    char *description = span_string(own_words);
    description = description ? description : gloss_in(shared, name);
    description = description ? description : gloss_in(self->tool->description, name);
    Operation operation = {g_steal_pointer(&name), description ? description : g_strdup("")};
    g_array_append_val(self->found, operation);
}

/* `chooser` is whether `schema` describes an argument that chooses the job, and `about` is the description of
 * the nearest branch of a union around it. */
static void visit(Walk *self, Span schema, bool chooser, Span about, int depth) {
    if (depth > MAX_DEPTH || self->visits++ > MAX_VISITS)
        return;
    enum { DESCRIPTION, CONST, ENUM, ITEMS, UNIONS, MEMBERS = UNIONS + 3, FIELDS = MEMBERS + 3 };
    Span field[FIELDS];
    span_pick(schema,
              NAMES("description", "const", "enum", "items", "anyOf", "oneOf", "allOf", "properties", "$defs",
                    "definitions"),
              field);
    Span description = field[DESCRIPTION];
    if (chooser) {
        add_operation(self, field[CONST], description.data ? description : about, (Span){0});
        for (SpanIter it = span_iter(field[ENUM]); span_next(&it);)
            add_operation(self, it.value, (Span){0}, description);
    }
    for (size_t i = UNIONS; i < MEMBERS; i++)
        for (SpanIter it = span_iter(field[i]); span_next(&it);)
            visit(self, it.value, chooser, span_get(it.value, "description"), depth + 1);
    for (size_t i = MEMBERS; i < FIELDS; i++)
        for (SpanIter it = span_iter(field[i]); span_next(&it);)
            visit(self, it.value, chooses_the_job(it.key), about, depth + 1);
    if (field[ITEMS].data)
        visit(self, field[ITEMS], chooser, about, depth + 1);
}

GArray *operations_of(const Tool *tool) {
    Walk walk = {tool, g_array_new(FALSE, FALSE, sizeof(Operation)), 0};
    g_array_set_clear_func(walk.found, operation_clear);
    visit(&walk, tool->input_schema, false, (Span){0}, 0);
    return walk.found;
}
