#include "learning/export.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "learning/examples.h"

static char *write_catalog(const Scope *scope) {
    GString *out = g_string_new("{");
    write_array(out, "servers");
    for (size_t s = 0; s < scope->count; s++) {
        const Server *server = scope->servers[s];
        if (!server->listing)
            continue;
        write_object(out, NULL);
        write_string(out, "id", server->spec->id);
        write_span(out, "serverInfo", span_of(server->listing->server_info));
        write_string(out, "instructions", server->listing->instructions);
        write_array(out, "tools");
        for (const Tool *tool = server->listing->tools;
             tool < server->listing->tools + server->listing->count; tool++)
            if (!server_policy(server, tool)->hidden)
                write_span(out, NULL, tool->definition);
        write_array_end(out);
        write_object_end(out);
    }
    write_array_end(out);
    write_object_end(out);
    return g_string_free(g_string_append_c(out, '\n'), FALSE);
}

static bool is_in_scope(const Scope *scope, const char *tool_id) {
    const Server *server = NULL;
    return scope_tool(scope, tool_id, &server) != NULL;
}

static void write_tools(GString *out, const char *key, const Scope *scope, char *const *ids,
                        const char *last) {
    write_array(out, key);
    for (; *ids; ids++)
        write_string(out, NULL, is_in_scope(scope, *ids) ? *ids : NULL);
    write_string(out, NULL, last);
    write_array_end(out);
}

static void write_case(GString *lines, const Scope *scope, const Example *example) {
    g_autoptr(GString) out = g_string_new("{");
    g_autofree char *id = g_strdup_printf("example-%" G_GINT64_FORMAT, example->id);
    write_string(out, "id", id);
    write_string(out, "kind", !example->tool_id ? "none" : example->companions[0] ? "multi" : "single");
    write_string(out, "request", example->sample.text);
    if (example->sample.is_step) {
        write_array(out, "steps");
        write_string(out, NULL, example->sample.text);
        write_array_end(out);
    }
    if (example->tool_id) {
        write_tools(out, "required", scope, example->companions, example->tool_id);
        write_tools(out, "forbidden", scope, example->rejected, NULL);
    } else {
        write_span(out, "forbidden", span_of("[\"*\"]"));
    }
    g_string_append_printf(lines, "%s}\n", out->str);
}

/* A later example of the same search names this one's tool too, and no longer rejects its own. */
static bool is_superseded(const GPtrArray *examples, guint index) {
    const Example *example = examples->pdata[index];
    for (guint i = index + 1; example->tool_id && i < examples->len; i++) {
        const Example *later = examples->pdata[i];
        if (later->at == example->at && list_has(later->companions, example->tool_id) &&
            g_strcmp0(later->sample.text, example->sample.text) == 0)
            return true;
    }
    return false;
}

bool exported_suite_read(ExportedSuite *self, Store *store, const Scope *scope, GError **error) {
    /* Only the user's own: what a group shares has no text. */
    const char *tenant = scope->caller.user ? scope->caller.user : "";
    g_autoptr(GPtrArray) examples = examples_read(store, tenant, 0, G_MAXINT64, error);
    if (!examples)
        return false;
    self->catalog = write_catalog(scope);
    GString *lines = g_string_new(NULL);
    for (guint i = 0; i < examples->len; i++) {
        const Example *example = examples->pdata[i];
        if (!example->sample.text) {
            self->without_text++;
        } else if (example->tool_id && !is_in_scope(scope, example->tool_id)) {
            self->without_tool++;
        } else if (!is_superseded(examples, i)) {
            write_case(lines, scope, example);
            self->written++;
            self->with_steps += example->sample.is_step;
        }
    }
    self->cases = g_string_free(lines, FALSE);
    return true;
}

void exported_suite_clear(ExportedSuite *self) {
    g_free(self->catalog);
    g_free(self->cases);
}
