#include "router/answer/render.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "router/answer/notes.h"
#include "router/answer/schema_minify.h"
#include "router/answer/signature.h"
#include "router/candidates.h"

#include <string.h>

enum { BRIEF_CHARS = 100, NAMED_INSTRUCTION_CHARS = 6000, INSTRUCTIONS_BUDGET_BYTES = 6500 };

/* Lines are kept, since they carry lists and examples, but blank lines and the margin that they share go. */
static char *tidy(const char *text, size_t max_chars, const char *ending_if_cut) {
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
        g_string_append(out, ending_if_cut);
    return g_string_free(out, FALSE);
}

static char *first_sentence(const Tool *tool) {
    const char *text = text_is_blank(tool->description) && tool->title ? tool->title : tool->description;
    text += strspn(text, " \t\r\n");
    size_t heading = strcspn(text, "\n");
    if (*text == '#' && text[heading]) /* Markdown's */
        text += heading + strspn(text + heading, " \t\r\n");
    /* A line that starts with a small letter goes on with the sentence; any other starts something new. */
    size_t length = strcspn(text, "\n");
    while (text[length] && g_ascii_islower(text[length + 1 + strspn(text + length + 1, " \t")]))
        length += 1 + strcspn(text + length + 1, "\n");
    g_autofree char *paragraph = g_strndup(text, length);
    g_autofree char *flat = text_flatten(paragraph, BRIEF_CHARS + 1);
    /* A small letter after the stop makes it an abbreviation's. */
    for (char *stop = flat; (stop = strstr(stop, ". ")); stop++)
        if (!g_ascii_islower(stop[2]))
            return g_strndup(flat, stop + 1 - flat);
    if (g_utf8_strlen(flat, -1) <= BRIEF_CHARS)
        return g_steal_pointer(&flat);
    char *space = strrchr(flat, ' ');
    if (space && space - flat > BRIEF_CHARS / 2)
        *space = '\0';
    return g_strconcat(flat, "…", NULL);
}

/* `needs` are the flags that `invoke` will want. */
static void write_class(GString *out, const Scope *scope, const Hit *hit) {
    char *needs[3] = {0};
    size_t count = 0;
    if (gate_access(scope, hit->server, hit->tool, (Flags){.allow_pii = true}) == ACCESS_NEEDS_FLAG)
        needs[count++] = "allow_destructive";
    if (gate_access(scope, hit->server, hit->tool, (Flags){.allow_destructive = true}) == ACCESS_NEEDS_FLAG)
        needs[count++] = "allow_pii";
    write_bool(out, "read_only", server_policy(hit->server, hit->tool)->traits.read_only);
    if (count)
        write_list(out, "needs", needs);
}

typedef enum { DETAIL_WHOLE, DETAIL_USUAL, DETAIL_BARE } Detail;

static void write_tool(GString *out, const Scope *scope, const Hit *hit, Detail detail) {
    const Tool *tool = hit->tool;
    g_autofree char *description = detail == DETAIL_WHOLE
                                       ? g_strdup(tool->description)
                                       : tidy(tool->description, SHOWN_DESCRIPTION_CHARS,
                                              "… (search for this tool's id to read the rest)");
    write_object(out, NULL);
    write_string(out, "tool_id", tool->id);
    write_string(out, "description", description);
    g_string_append(out, ",\"inputSchema\":");
    (detail == DETAIL_BARE ? schema_minify_bare : schema_minify)(
        out, tool->input_schema.data ? tool->input_schema : span_of("{}"));
    write_class(out, scope, hit);
    write_object_end(out);
}

static bool write_tool_if_room(GString *out, const Scope *scope, const Hit *hit, Detail detail) {
    size_t before = out->len;
    write_tool(out, scope, hit, detail);
    if (detail == DETAIL_WHOLE || out->len <= TOOLS_BUDGET_BYTES)
        return true;
    g_string_truncate(out, before);
    return false;
}

static void write_tools(GString *out, Answer *answer, const Rendering *self) {
    guint demoted = 0;
    bool shortened = false;
    write_array(out, "tools");
    for (guint i = 0; i < answer->hits->len;) {
        const Hit *hit = &g_array_index(answer->hits, Hit, i);
        bool by_id = g_strcmp0(self->query->request, hit->tool->id) == 0;
        bool fits = write_tool_if_room(out, self->scope, hit, by_id ? DETAIL_WHOLE : DETAIL_USUAL);
        shortened |= !fits;
        if (fits || write_tool_if_room(out, self->scope, hit, DETAIL_BARE)) {
            i++;
            continue;
        }
        Alternative brief = {*hit, ROLE_CHOSEN, g_strdup("fits, but is past the size budget")};
        g_array_insert_vals(answer->alternatives, demoted++, &brief, 1);
        g_array_remove_index(answer->hits, i);
    }
    write_array_end(out);
    if (shortened)
        note_add(self->note, "Some tools that fit are shortened, to keep to the size budget. To read one "
                             "whole, search with its id as the request.");
}

/* Those of a server whose tools are all held may be the very reason for it. Review has passed any others. */
static bool may_brief(const Rendering *self, const Server *server) {
    const Listing *listing = server->listing;
    if (!listing || text_is_blank(listing->instructions) || query_reach(self->query, server) != REACH_OK)
        return false;
    for (size_t i = 0; i < listing->count; i++)
        if (gate_access(self->scope, server, &listing->tools[i], (Flags){0}) <= ACCESS_NEEDS_FLAG)
            return true;
    return false;
}

static void write_briefing(GString *out, const Rendering *self, const Server *server, bool named,
                           Briefed occasion) {
    if (!may_brief(self, server))
        return;
    g_autofree char *text =
        tidy(server->listing->instructions, named ? NAMED_INSTRUCTION_CHARS : SHOWN_INSTRUCTION_CHARS,
             named ? "…" : "… (search for this server's name to read more)");
    size_t before = out->len;
    write_string(out, server->spec->id, text);
    /* The first always has room, if less of it. The others wait for a later answer, and so are not marked. */
    for (size_t chars = SHOWN_INSTRUCTION_CHARS; before == 1 && out->len > INSTRUCTIONS_BUDGET_BYTES;
         chars /= 2) {
        g_autofree char *shorter = tidy(text, chars, "…");
        write_string(g_string_truncate(out, before), server->spec->id, shorter);
    }
    const char *conversation = self->query->conversation;
    if (out->len > INSTRUCTIONS_BUDGET_BYTES ||
        (conversation && !briefings_are_due(self->briefings, conversation, server, occasion) && !named))
        g_string_truncate(out, before);
}

/* An alternative can be called at once, so its server's rules matter too. But where every answer must repeat
 * them, they are only worth their length for the likeliest one, and only in place of a verdict. */
static char *render_instructions(const Answer *answer, const Rendering *self) {
    g_autoptr(GPtrArray) servers =
        self->named ? g_ptr_array_copy((GPtrArray *)self->named, NULL, NULL) : g_ptr_array_new();
    guint named = servers->len;
    for (guint i = 0; i < answer->hits->len; i++)
        g_ptr_array_add(servers, (void *)g_array_index(answer->hits, Hit, i).server);
    guint sure = answer->indexing ? 0 : servers->len;
    for (guint i = 0; i < answer->alternatives->len && (self->query->conversation || !servers->len); i++)
        g_ptr_array_add(servers, (void *)g_array_index(answer->alternatives, Alternative, i).hit.server);
    g_autoptr(GString) out = g_string_new("{");
    for (guint i = 0, first = 0; i < servers->len; i++)
        if (g_ptr_array_find(servers, servers->pdata[i], &first) && first == i)
            write_briefing(out, self, servers->pdata[i], i < named,
                           i < sure ? BRIEFED_FULLY : BRIEFED_IN_PASSING);
    return out->len > 1 ? g_strconcat(out->str, "}", NULL) : NULL;
}

static void write_alternative(GString *out, const Scope *scope, const Alternative *alternative) {
    const Tool *tool = alternative->hit.tool;
    g_autofree char *description = first_sentence(tool);
    /* Neighbours are often related, so the sibling is from half the list away. */
    const Listing *listing = alternative->hit.server->listing;
    const Tool *sibling = &listing->tools[(tool - listing->tools + listing->count / 2) % listing->count];
    bool hidden = server_policy(alternative->hit.server, sibling)->hidden;
    g_autofree char *args = signature_of(tool->input_schema, hidden ? (Span){0} : sibling->input_schema);
    write_object(out, NULL);
    write_string(out, "tool_id", tool->id);
    write_string(out, "description", description);
    write_string(out, "args", args);
    write_class(out, scope, &alternative->hit);
    write_string(out, "why", alternative->why);
    write_object_end(out);
}

static void write_alternatives(GString *out, Answer *answer, const Rendering *self, size_t budget) {
    GArray *list = answer->alternatives;
    g_autoptr(GString) items = g_string_new("[");
    for (guint i = 0; i < list->len; i++) {
        size_t before = items->len;
        write_alternative(items, self->scope, &g_array_index(list, Alternative, i));
        if (items->len <= budget)
            continue;
        g_string_truncate(items, before);
        if (g_array_index(list, Alternative, i).role == ROLE_CHOSEN)
            note_add(self->note, "More tools fit than there is room for: search for fewer steps at a time.");
        g_array_set_size(list, i);
    }
    if (list->len)
        write_span(out, "alternatives", span_of(g_string_append_c(items, ']')->str));
}

void render_answer(Answer *answer, const Rendering *rendering) {
    GString *out = g_string_new("{");
    write_tools(out, answer, rendering);
    size_t spent = MIN(out->len, TOOLS_BUDGET_BYTES);
    g_autofree char *instructions = render_instructions(answer, rendering);
    spent += instructions ? strlen(instructions) : 0;
    write_alternatives(out, answer, rendering, ANSWER_BUDGET_BYTES - MIN(spent, ANSWER_BUDGET_BYTES));
    write_span(out, "instructions", span_of(instructions));
    write_object_end(out);
    answer->shown = g_string_free(out, FALSE);
}

char *answer_json(const Answer *self) {
    GString *out = g_string_new_len(self->shown, (gssize)strlen(self->shown) - 1); /* left open */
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
