#include "ingest/entry_change.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "config/jsonc.h"

#include <string.h>

#define COMMAND_KEYS "command", "args", "env", "cwd"
#define URL_KEYS "type", "url", "headers"

static bool has_any(Span object, const char *const *keys) {
    for (; *keys; keys++)
        if (span_get(object, *keys).data)
            return true;
    return false;
}

static bool has_name(Span map, const char *name, bool any_case) {
    bool found = false;
    for (SpanIter it = span_iter(map); !found && span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        found = (any_case ? g_ascii_strcasecmp(key, name) : strcmp(key, name)) == 0;
    }
    return found;
}

/* Under the name that the entry has for it, since hosts differ. */
static void write_merged(GString *out, Span entry, const char *const *names, Span given, bool any_case) {
    const char *key = names[0];
    for (; *names; names++)
        key = span_get(entry, *names).data ? *names : key;
    Span before = span_get(entry, key);
    if (span_type(before) != SPAN_OBJECT && span_type(given) != SPAN_OBJECT)
        return;
    write_object(out, key);
    for (SpanIter it = span_iter(before); it.in_object && span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        if (!has_name(given, name, any_case))
            write_span(out, name, it.value);
    }
    for (SpanIter it = span_iter(given); span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        if (span_is_given(it.value))
            write_span(out, name, it.value);
    }
    write_object_end(out);
}

/* NULL if there is no telling. */
static char *header_with_key(Span headers) {
    SpanIter it = span_iter(headers);
    if (has_name(headers, "Authorization", true) || !it.in_object || !span_next(&it))
        return g_strdup("Authorization");
    Span first = it.key;
    return span_next(&it) ? NULL : span_string(first);
}

static char *given_headers(const EntryChange *change, Span entry, GError **error) {
    Span given = span_get(change->members, "headers");
    if (!change->auth_value)
        return given.data ? span_dup(given) : g_strdup("null");
    g_autofree char *name =
        header_with_key(span_get(entry, span_get(entry, "headers").data ? "headers" : "http_headers"));
    if (!name) {
        fail(error, SB_ERROR_INVALID,
             "the server has several headers; say which holds the key in \"auth_header\"");
        return NULL;
    }
    GString *headers = g_string_new("{");
    write_members(headers, given, NAMES(name));
    write_string(headers, name, change->auth_value);
    write_object_end(headers);
    return g_string_free(headers, FALSE);
}

static bool differs(Span entry, Span members, const char *key) {
    g_autofree char *before = span_string(span_get(entry, key));
    g_autofree char *after = span_string(span_get(members, key));
    return after && g_strcmp0(before, after) != 0;
}

/* In an entry that is expanded, such text would send the router's own variables and files to a backend. */
static bool looks_like_variable(const char *text) {
    return text && g_regex_match_simple("\\$[{A-Za-z_]|\\{(env|file):", text, 0, 0);
}

static bool holds_variable(Span value) {
    g_autofree char *text = span_string(value);
    bool found = looks_like_variable(text);
    for (SpanIter it = span_iter(value); !found && span_next(&it);)
        found = holds_variable(it.value);
    return found;
}

static bool check_change(const EntryChange *change, const Registration *row, Span entry, bool moves,
                         GError **error) {
    Span members = change->members;
    bool was_command = has_any(entry, NAMES("command", "cmd"));
    bool is_command = moves ? span_get(members, "command").data != NULL : was_command;
    if (is_command ? has_any(members, NAMES(URL_KEYS)) || change->auth_value
                   : has_any(members, NAMES(COMMAND_KEYS)))
        return fail(error, SB_ERROR_INVALID, "\"%s\" is a %s, so it takes no %s", row->id,
                    is_command ? "command" : "URL",
                    is_command ? "\"url\" or headers" : "\"command\", \"args\", \"env\" or \"cwd\"");
    if (!row->expand_variables)
        return true;
    if (moves || span_type(span_get(entry, "transport")) == SPAN_OBJECT)
        return fail(error, SB_ERROR_CONFLICT,
                    "\"%s\" was added from the command line, and this change cannot be made to it in place; "
                    "remove it and add it again",
                    row->id);
    bool expands = looks_like_variable(change->auth_value);
    for (const char *const *key = NAMES("headers", "args", "env", "cwd"); *key; key++)
        expands |= holds_variable(span_get(members, *key));
    return !expands || fail(error, SB_ERROR_INVALID,
                            "\"%s\" was added from the command line, so its values are expanded, and one "
                            "that is sent here "
                            "must not look like a variable",
                            row->id);
}

char *entry_change_apply(const EntryChange *change, const Registration *row, GError **error) {
    g_autoptr(Document) document = document_parse(NULL, row->entry, strlen(row->entry), error);
    if (!document)
        return NULL;
    Span members = change->members;
    Span entry = document_root(document);
    bool moves = differs(entry, members, "url") || differs(entry, members, "command");
    if (!check_change(change, row, entry, moves, error))
        return NULL;
    Span secrets = moves ? span_of("{}") : entry;
    g_autofree char *headers = given_headers(change, secrets, error);
    if (!headers)
        return NULL;

    GString *out = g_string_new("{");
    const char *const *maps = NAMES("headers", "http_headers", "env", "environment", "envs");
    for (SpanIter it = span_iter(entry); span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        if (!span_get(members, key).data && !list_has((char **)maps, key) &&
            !(moves && list_has((char **)NAMES(COMMAND_KEYS, URL_KEYS), key)))
            write_span(out, key, it.value);
    }
    write_members(out, members, maps);
    write_merged(out, secrets, NAMES("headers", "http_headers"), span_of(headers), true);
    write_merged(out, secrets, NAMES("env", "environment", "envs"), span_get(members, "env"), false);
    write_object_end(out);
    return g_string_free(out, FALSE);
}
