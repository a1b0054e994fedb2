#include "router/render.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "router/notes.h"
#include "router/schema_minify.h"

#include <string.h>

/* Lines are kept, since they carry lists and examples, but blank lines and the margin that they share go. */
static char *tidy_description(const char *text, size_t max_chars) {
    g_autofree char *cut = text_cut(text, max_chars);
    g_auto(GStrv) lines = g_strsplit(cut, "\n", -1);
    size_t margin = SIZE_MAX;
    for (char **line = lines; *line; line++)
        if (*g_strchomp(*line) && line != lines)
            margin = MIN(margin, strspn(*line, " \t"));
    GString *out = g_string_new(NULL);
    for (char **line = lines; *line; line++)
        if (**line)
            g_string_append_printf(out, "%s%s", out->len ? "\n" : "",
                                   *line + MIN(margin, strspn(*line, " \t")));
    if (text[strlen(cut)])
        g_string_append(out, "… (search for this tool's id to read the rest)");
    return g_string_free(out, FALSE);
}

/* The flags that `invoke` will want. Those of the search count for nothing, since a call brings its own. */
static void write_needs(GString *out, const Scope *scope, const Hit *hit) {
    char *needs[3] = {0};
    size_t count = 0;
    if (gate_access(scope, hit->server, hit->tool, (Flags){.allow_pii = true}) == ACCESS_NEEDS_FLAG)
        needs[count++] = "allow_destructive";
    if (gate_access(scope, hit->server, hit->tool, (Flags){.allow_destructive = true}) == ACCESS_NEEDS_FLAG)
        needs[count++] = "allow_pii";
    if (count)
        write_list(out, "needs", needs);
}

static char *render_tool(const Scope *scope, const Hit *hit, bool whole) {
    g_autofree char *description = whole ? g_strdup(hit->tool->description)
                                         : tidy_description(hit->tool->description, SHOWN_DESCRIPTION_CHARS);
    GString *out = g_string_new("{");
    write_string(out, "tool_id", hit->tool->id);
    write_string(out, "description", description);
    g_string_append(out, ",\"inputSchema\":");
    schema_minify(out, hit->tool->input_schema.data ? hit->tool->input_schema : span_of("{}"));
    write_bool(out, "read_only", server_policy(hit->server, hit->tool)->traits.read_only);
    write_needs(out, scope, hit);
    write_object_end(out);
    return g_string_free(out, FALSE);
}

void render_hits(Answer *answer, const Scope *scope, const Plan *plan, GString *note) {
    g_autoptr(GString) left_out = g_string_new(NULL);
    size_t spent = 0;
    for (guint i = 0; i < answer->hits->len;) {
        const Hit *hit = &g_array_index(answer->hits, Hit, i);
        bool whole = g_str_equal(plan->request->text, hit->tool->id);
        g_autofree char *shown = render_tool(scope, hit, whole);
        if (whole || spent + strlen(shown) <= RESULT_BUDGET_BYTES) {
            spent += strlen(shown);
            g_ptr_array_add(answer->shown, g_steal_pointer(&shown));
            i++;
        } else {
            g_string_append_printf(left_out, "%s%s", left_out->len ? ", " : "", hit->tool->id);
            g_array_remove_index(answer->hits, i);
        }
    }
    if (left_out->len)
        note_add(
            note,
            "These fit, but are past the size budget: %s. To fetch one, search with its id as the request.",
            left_out->str);
}

char *answer_json(const Answer *self) {
    GString *out = g_string_new("{");
    write_array(out, "tools");
    for (guint i = 0; i < self->shown->len; i++)
        write_span(out, NULL, span_of(self->shown->pdata[i]));
    write_array_end(out);
    write_bool(out, "clarify", self->outcome == OUTCOME_CLARIFY);
    write_string(out, "question", self->question);
    write_string(out, "note", self->note);
    if (self->indexing)
        write_bool(out, "indexing", true);
    if (self->degraded)
        write_bool(out, "degraded", true);
    write_object_end(out);
    return g_string_free(out, FALSE);
}

/* A description is a stranger's text. Indented, no line of it can pass for another tool or for a note. */
static void append_tool_text(GString *out, Span tool) {
    g_autofree char *raw_id = span_string(span_get(tool, "tool_id"));
    g_autofree char *id = text_printable(raw_id);
    g_autofree char *description = span_string(span_get(tool, "description"));
    g_auto(GStrv) lines = g_strsplit(description, "\n", -1);
    g_string_append_printf(out, "%s%s", id, span_is_true(span_get(tool, "read_only")) ? " (read-only)" : "");
    for (SpanIter it = span_iter(span_get(tool, "needs")); span_next(&it);)
        g_string_append_printf(out, " (needs %.*s)", (int)it.value.size - 2, it.value.data + 1);
    g_string_append_c(out, '\n');
    for (char **line = lines; *line; line++) {
        g_autofree char *printable = text_printable(*line);
        g_string_append_printf(out, " %s\n", printable);
    }
    g_string_append_printf(out, "args: %.*s\n", SPAN_ARG(span_get(tool, "inputSchema")));
}

static void append_line(GString *out, const char *label, const char *text) {
    g_autofree char *printable = text ? text_printable(text) : NULL;
    if (printable)
        g_string_append_printf(out, "%s: %s\n", label, printable);
}

char *answer_text(const Answer *self) {
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < self->shown->len; i++)
        append_tool_text(out, span_of(self->shown->pdata[i]));
    append_line(out, "Ask the user", self->question);
    append_line(out, "Note", self->note);
    append_line(out, "Indexing", self->indexing ? "some servers' tools are not searchable yet." : NULL);
    append_line(out, "Degraded", self->degraded ? "a fallback answered, so the choice is less sure." : NULL);
    return g_strchomp(g_string_free(out, FALSE));
}
