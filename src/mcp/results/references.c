#include "mcp/results/references.h"

#include "base/bounds.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "mcp/results/content.h"
#include "mcp/results/query_process.h"
#include "mcp/results/reader.h"
#include "router/answer/schema_minify.h"

#include <string.h>

/* Matched as written, so one search of the bytes rules it out, and "\u0024result" sends that key itself. */
#define KEY "\"$result\""
#define MAX_REFERENCES 100
#define MAX_SECONDS 30                                      /* after which no further reference is begun */
#define MAX_ARGUMENT_BYTES (MAX_MESSAGE_BYTES - (64 << 10)) /* the rest is for the message around them */
#define MAX_SCHEMA_STEPS 200

typedef struct {
    ResultReader reader;
    Span root; /* of the schema */
    GString *out;
    const char *copied; /* the arguments up to here are in `out` */
    size_t count;
    Deadline deadline;
    bool pii;
    Span keys[MAX_JSON_DEPTH + 1]; /* the way down to the value at hand; absent in an array */
} Expander;

typedef struct {
    Span root;
    const Span *keys;
    size_t depth;
    int steps_left;
    bool takes_text, takes_other;
} Wanted;

static void note_type(Wanted *self, Span name) {
    self->takes_text |= span_is_string(name, "string");
    self->takes_other |=
        span_type(name) == SPAN_STRING && !span_is_string(name, "string") && !span_is_string(name, "null");
}

/* Gathers the types that `schema` allows at `keys[level]` and below, through every branch. */
static void find_types(Wanted *self, Span schema, size_t level) {
    if (span_type(schema) != SPAN_OBJECT || self->steps_left-- <= 0)
        return;
    find_types(self, schema_target(self->root, schema), level);
    for (const char *const *list = NAMES("anyOf", "oneOf", "allOf"); *list; list++)
        for (SpanIter it = span_iter(span_get(schema, *list)); span_next(&it);)
            find_types(self, it.value, level);
    if (level < self->depth) {
        g_autofree char *key = span_string(self->keys[level]);
        Span inner = key ? span_get(span_get(schema, "properties"), key) : span_get(schema, "items");
        find_types(self, inner.data || !key ? inner : span_get(schema, "additionalProperties"), level + 1);
        return;
    }
    Span type = span_get(schema, "type");
    note_type(self, type);
    for (SpanIter it = span_iter(type); span_next(&it);)
        note_type(self, it.value);
}

/* SQL does not say whether '[1,2]' is a list or a text, and a file's content is either. The tool knows. */
static void append_as_wanted(Expander *self, size_t depth, Span value) {
    Wanted wanted = {self->root, self->keys, depth, MAX_SCHEMA_STEPS, .takes_other = !depth};
    find_types(&wanted, self->root, 0);

    bool is_text = span_type(value) == SPAN_STRING;
    if (!is_text && span_is_given(value) && wanted.takes_text && !wanted.takes_other) {
        g_autofree char *text = span_dup(value);
        write_string(self->out, NULL, text);
        return;
    }
    g_autofree char *text = is_text && wanted.takes_other && !wanted.takes_text ? span_string(value) : NULL;
    Span parsed = {0};
    span_append(self->out, text && span_parse(text, strlen(text), &parsed, NULL) ? parsed : value);
}

static char *resolve(Expander *self, Span reference, GError **error) {
    g_autofree char *handle = span_string(span_get(reference, "$result"));
    Span sql = span_get(reference, "sql");
    bool valid = handle && (!span_is_given(sql) || span_type(sql) == SPAN_STRING);
    for (SpanIter it = span_iter(reference); span_next(&it);)
        valid &= span_is_string(it.key, "$result") || span_is_string(it.key, "sql");
    if (!valid)
        fail(error, SB_ERROR_INVALID,
             "Write it as {\"$result\": HANDLE}, with nothing beside it but `sql`, a string.");
    else if (++self->count > MAX_REFERENCES || deadline_passed(self->deadline))
        fail(error, SB_ERROR_LIMIT, "One call may have %d of them, which may take %d s.", MAX_REFERENCES,
             MAX_SECONDS);
    else
        result_reader_load(&self->reader, handle, error);
    if (*error)
        return NULL;
    self->pii |= kept_is_pii(self->reader.kept);
    Span result = span_of(self->reader.result);
    g_auto(ResultQuery) query = {QUERY_VALUE, MAX_ARGUMENT_BYTES, .sql = span_string(sql)};
    if (query.sql)
        return query_process_run(&query, result, self->reader.call->cancel, error);
    if (!kept_is_error(self->reader.kept))
        return content_written_text(result);
    fail(error, SB_ERROR_INVALID,
         "That result is a tool's error. To pass it on even so, add \"sql\": \"SELECT text FROM blocks WHERE "
         "n = 1\".");
    return NULL;
}

static bool check_size(size_t size, GError **error) {
    return size <= MAX_ARGUMENT_BYTES ||
           fail(error, SB_ERROR_LIMIT, "The arguments would pass the limit of %d MB.",
                MAX_MESSAGE_BYTES >> 20);
}

static bool is_reference(Span value) {
    for (SpanIter it = span_iter(value); it.in_object && span_next(&it);)
        if (it.key.size == strlen(KEY) && memcmp(it.key.data, KEY, it.key.size) == 0 &&
            span_type(it.value) == SPAN_STRING)
            return true;
    return false;
}

static bool expand(Expander *self, Span value, size_t depth, GError **error) {
    g_assert(depth <= MAX_JSON_DEPTH);
    if (!is_reference(value)) {
        for (SpanIter it = span_iter(value); span_next(&it);) {
            self->keys[depth] = it.key;
            if (!expand(self, it.value, depth + 1, error))
                return false;
        }
        return true;
    }
    g_autofree char *replacement = resolve(self, value, error);
    if (!replacement)
        return false;
    g_string_append_len(self->out, self->copied, value.data - self->copied);
    while (self->out->len && g_ascii_isspace(self->out->str[self->out->len - 1]))
        g_string_truncate(self->out, self->out->len - 1); /* the writer takes only a space for a separator */
    self->copied = value.data + value.size;
    append_as_wanted(self, depth, span_of(replacement));
    return check_size(self->out->len, error);
}

static bool finish(Expansion *self, GString *out, Span *args, GError **error) {
    if (!check_size(out->len, error) || !span_parse(out->str, out->len, args, error))
        return false;
    if (span_type(*args) != SPAN_OBJECT)
        return fail(error, SB_ERROR_INVALID, "In place of all of `args`, it must give a JSON object.");
    return !self->memory.budget || reservation_resize(&self->memory, out->len) ||
           fail(error, SB_ERROR_LIMIT, "The router holds too many large calls. Try again shortly.");
}

bool references_expand(Expansion *self, Service *service, const ToolCall *call, Span schema, Span *args,
                       GError **error) {
    /* Most arguments have no dollar sign at all, and memchr is much the faster. */
    const char *dollar = memchr(args->data, '$', args->size);
    if (!dollar || !memmem(dollar - 1, args->data + args->size - dollar + 1, KEY, strlen(KEY)))
        return true;
    g_autoptr(GString) out = g_string_new(NULL);
    Expander expander = {
        {.service = service, .call = call}, schema, out, args->data, .deadline = deadline_in(MAX_SECONDS)};
    g_autoptr(GError) cause = NULL;
    bool expanded = expand(&expander, *args, 0, &cause);
    result_reader_clear(&expander.reader);
    if (expanded && !expander.count)
        return true;
    *self = (Expansion){.pii = expander.pii, .memory.budget = call->budget};
    Span whole = {0};
    if (!expanded ||
        !finish(self, g_string_append_len(out, expander.copied, args->data + args->size - expander.copied),
                &whole, &cause))
        return fail(error, error_is(cause, SB_ERROR_CANCELLED) ? SB_ERROR_CANCELLED : SB_ERROR_INVALID,
                    "Nothing was called, because of a `$result` in `args`. %s", cause->message);
    size_t size = out->len;
    self->text = g_string_free(g_steal_pointer(&out), FALSE);
    *args = (Span){self->text, size};
    return true;
}

GateAccess expansion_access(const Expansion *self, const Scope *scope, Flags flags) {
    return self->pii ? gate_pii_access(scope, flags) : ACCESS_OPEN;
}

char *expansion_explain(const Expansion *self, const Scope *scope, Flags flags) {
    GateAccess access = expansion_access(self, scope, flags);
    if (access < ACCESS_NEEDS_FLAG)
        return NULL;
    return g_strconcat("Nothing was called: a `$result` in `args` is from a tool that handles personal data",
                       access == ACCESS_DENIED
                           ? ", which the operator denies (governance.pii)."
                           : ". If the user wants it passed on, call again with allow_pii: true.",
                       NULL);
}

void expansion_clear(Expansion *self) {
    g_free(self->text);
    reservation_clear(&self->memory);
}
