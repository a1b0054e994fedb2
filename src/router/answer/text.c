/* The text block of an answer. It is written from the JSON, so the two cannot come to differ. */
#include "base/text.h"
#include "router/router.h"

static void append_printable(GString *out, const char *before, Span string, const char *after) {
    g_autofree char *text = span_string(string);
    g_autofree char *printable = text_printable(text);
    g_string_append_printf(out, "%s%s%s", before, printable, after);
}

/* This is a stranger's text. Indented, no line of it can pass for another tool or for a note. */
static void append_indented(GString *out, Span string) {
    g_autofree char *text = span_string(string);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *printable = text_printable(*line);
        g_string_append_printf(out, " %s\n", printable);
    }
}

static void append_class(GString *out, Span tool) {
    if (span_is_true(span_get(tool, "read_only")))
        g_string_append(out, " (read-only)");
    for (SpanIter it = span_iter(span_get(tool, "needs")); span_next(&it);)
        append_printable(out, " (needs ", it.value, ")");
}

static void append_tool(GString *out, Span tool) {
    append_printable(out, "", span_get(tool, "tool_id"), "");
    append_class(out, tool);
    append_indented(g_string_append_c(out, '\n'), span_get(tool, "description"));
    g_string_append_printf(out, "args: %.*s\n", SPAN_ARG(span_get(tool, "inputSchema")));
}

/* Neighbours with the same reason share one heading. */
static void append_alternatives(GString *out, Span alternatives) {
    g_autofree char *last_why = NULL;
    for (SpanIter it = span_iter(alternatives); span_next(&it);) {
        g_autofree char *why = span_string(span_get(it.value, "why"));
        if (g_strcmp0(why, last_why) != 0)
            append_printable(out, "Alternative, ", span_get(it.value, "why"), ":\n");
        g_free(last_why);
        last_why = g_steal_pointer(&why);
        append_printable(out, "- ", span_get(it.value, "tool_id"), "(");
        append_printable(out, "", span_get(it.value, "args"), ")");
        append_class(out, it.value);
        append_printable(out, " ", span_get(it.value, "description"), "\n");
    }
}

static void append_line(GString *out, const char *label, const char *text) {
    g_autofree char *printable = text ? text_printable(text) : NULL;
    if (printable)
        g_string_append_printf(out, "%s: %s\n", label, printable);
}

char *answer_text(const Answer *self) {
    enum { TOOLS, ALTERNATIVES, INSTRUCTIONS, FIELDS };
    Span field[FIELDS];
    span_pick(span_of(self->shown), NAMES("tools", "alternatives", "instructions"), field);
    GString *out = g_string_new(NULL);
    for (SpanIter it = span_iter(field[TOOLS]); span_next(&it);)
        append_tool(out, it.value);
    append_line(out, "Ask the user", self->question);
    append_line(out, "Note", self->note);
    append_alternatives(out, field[ALTERNATIVES]);
    for (SpanIter it = span_iter(field[INSTRUCTIONS]); span_next(&it);) {
        append_printable(out, "The server ", it.key, " says of its own tools:\n");
        append_indented(out, it.value);
    }
    append_line(out, "Indexing", self->indexing ? "some servers' tools are not searchable yet." : NULL);
    append_line(out, "Degraded", self->degraded ? "a fallback answered, so the choice is less sure." : NULL);
    return g_strchomp(g_string_free(out, FALSE));
}
