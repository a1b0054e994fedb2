#include "catalog/general.h"

#include "base/text.h"
#include "catalog/words.h"

#include <string.h>

enum { READ_CHARS = 200 }; /* a tool says what it is at the start; later words are examples and warnings */

/* Whether one of `names` is a parameter that takes any text. With an enum it only picks among operations. */
static bool takes_text(Span properties, const char *const *names) {
    for (; *names; names++) {
        Span property = span_get(properties, *names);
        if (property.data && !span_get(property, "enum").data)
            return true;
    }
    return false;
}

static bool has_word(const char *text, const char *const *wanted) {
    g_autofree char *head = text_cut(text, READ_CHARS);
    g_auto(GStrv) words = words_split(head);
    for (; *wanted; wanted++)
        if (list_has(words, *wanted))
            return true;
    return false;
}

static size_t count_required_texts(Span schema) {
    size_t count = 0;
    for (SpanIter it = span_iter(span_get(schema, "required")); span_next(&it);) {
        g_autofree char *name = span_string(it.value);
        count += name &&
                 span_is_string(span_get(span_get(span_get(schema, "properties"), name), "type"), "string");
    }
    return count;
}

/* It takes both the parameter and the name: a tool that saves, schedules or explains a command has the first
 * alone, and many a search is named `query`. */
GeneralKind general_kind(const Tool *tool) {
    Span properties = span_get(tool->input_schema, "properties");
    bool statement = takes_text(properties, NAMES("sql", "query", "statement"));
    bool program =
        takes_text(properties, NAMES("command", "cmd", "script", "code", "function", "expression"));
    bool request =
        takes_text(properties, NAMES("path", "endpoint", "url")) && span_get(properties, "method").data;
    if ((!statement && !program && !request) ||
        !has_word(tool->name,
                  NAMES("run", "exec", "execute", "eval", "evaluate", "query", "sql", "graphql", "api",
                        "request", "call", "command", "shell", "bash", "terminal", "process", "cli")))
        return GENERAL_NONE;
    if (request || (statement && strcasestr(tool->description, "graphql")))
        return GENERAL_API;
    if (statement &&
        (span_get(properties, "sql").data || has_word(tool->description, NAMES("sql", "sqlite", "select"))))
        return GENERAL_SQL;
    if (!program)
        return GENERAL_NONE;
    /* A shell that also wants to know where, such as in which pod, serves its own service alone. */
    bool local = count_required_texts(tool->input_schema) <= 1;
    const char *const *shell = NAMES("shell", "bash", "terminal");
    return local && (has_word(tool->name, shell) || has_word(tool->description, shell)) ? GENERAL_SHELL
                                                                                        : GENERAL_SCRIPT;
}
