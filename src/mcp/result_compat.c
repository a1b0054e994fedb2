#include "mcp/result_compat.h"

#include "base/json/writer.h"
#include "base/text.h"

bool result_wants_input(Span result) {
    return span_is_string(span_get(result, "resultType"), "input_required");
}

static void write_key(GString *out, Span key) {
    write_span(out, NULL, key);
    g_string_append_c(out, ':');
}

static void write_as_text(GString *out, Span value) {
    g_autoptr(GString) json = g_string_new(NULL);
    span_append(json, value);
    write_object(out, NULL);
    write_string(out, "type", "text");
    write_string(out, "text", json->str);
    write_object_end(out);
}

static void write_audio_as_resource(GString *out, Span block) {
    write_object(out, NULL);
    write_string(out, "type", "resource");
    write_object(out, "resource");
    write_string(out, "uri", "switchboard:audio");
    write_span(out, "mimeType", span_get(block, "mimeType"));
    write_span(out, "blob", span_get(block, "data"));
    write_object_end(out);
    write_object_end(out);
}

/* Clients reject a whole result for one block of a type that they do not know. */
static void write_block(GString *out, Span block, Revision host) {
    static const struct {
        const char *type;
        Revision since;
    } types[] = {{"text", REVISION_2024_11_05},
                 {"image", REVISION_2024_11_05},
                 {"resource", REVISION_2024_11_05},
                 {"audio", REVISION_2025_03_26},
                 {"resource_link", REVISION_2025_06_18}};
    Span type = span_get(block, "type");
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (host >= types[i].since && span_is_string(type, types[i].type)) {
            write_span(out, NULL, block);
            return;
        }
    }
    if (span_is_string(type, "audio"))
        write_audio_as_resource(out, block);
    else
        write_as_text(out, block);
}

/* `content` should be a list of blocks. `structured` stands in for none, where the host would not show it. */
static void write_content(GString *out, Span content, Span structured, Revision host) {
    write_array(out, "content");
    size_t start = out->len;
    if (span_type(content) == SPAN_ARRAY)
        for (SpanIter it = span_iter(content); span_next(&it);)
            write_block(out, it.value, host);
    else if (span_is_given(content))
        write_block(out, content, host);
    if (out->len == start && span_is_given(structured) && host < REVISION_2025_06_18)
        write_as_text(out, structured);
    write_array_end(out);
}

static void write_messages(GString *out, Span messages, Revision host) {
    write_array(out, "messages");
    for (SpanIter message = span_iter(messages); span_next(&message);) {
        write_object(out, NULL);
        for (SpanIter it = span_iter(message.value); it.in_object && span_next(&it);) {
            write_key(out, it.key);
            if (span_is_string(it.key, "content"))
                write_block(out, it.value, host);
            else
                span_append(out, it.value);
        }
        write_object_end(out);
    }
    write_array_end(out);
}

static void write_structured(GString *out, Span value, Revision host) {
    if (host >= REVISION_MODERN || span_type(value) == SPAN_OBJECT) {
        write_span(out, "structuredContent", value);
    } else if (span_type(value) != SPAN_NULL) {
        write_object(out, "structuredContent");
        write_span(out, "result", value);
        write_object_end(out);
    }
}

/* The host's server is us, so the backend's name for itself gives way. */
static void write_meta(GString *out, Span meta, Revision host) {
    if (!span_get(meta, META_SERVER_INFO).data) {
        write_span(out, "_meta", span_type(meta) == SPAN_OBJECT ? meta : (Span){0});
        return;
    }
    g_autoptr(GString) ours = g_string_new("{");
    write_members(ours, meta, NAMES(META_SERVER_INFO));
    if (host >= REVISION_MODERN)
        write_span(ours, META_SERVER_INFO, span_of(IMPLEMENTATION_JSON));
    if (ours->len > 1)
        write_span(out, "_meta", span_of(g_string_append_c(ours, '}')->str));
}

static bool is_dropped(const SpanIter *member, ResultKind kind, Revision host) {
    if (span_is_string(member->key, "resultType"))
        return host < REVISION_MODERN;
    if (kind == RESULT_OF_RESOURCE)
        return span_is_string(member->key, "cacheScope") ||
               (host < REVISION_MODERN && span_is_string(member->key, "ttlMs"));
    return span_is_string(member->key, "isError") && span_type(member->value) == SPAN_NULL;
}

void result_compat_write(GString *out, ResultKind kind, Span result, Revision host) {
    enum { TYPE, CONTENT, STRUCTURED, TTL, FIELDS };
    Span field[FIELDS];
    span_pick(result, NAMES("resultType", "content", "structuredContent", "ttlMs"), field);
    for (SpanIter it = span_iter(result); it.in_object && span_next(&it);) {
        if (kind == RESULT_OF_TOOL && span_is_string(it.key, "content")) {
            write_content(out, it.value, field[STRUCTURED], host);
        } else if (kind == RESULT_OF_TOOL && span_is_string(it.key, "structuredContent")) {
            write_structured(out, it.value, host);
        } else if (kind == RESULT_OF_PROMPT && span_is_string(it.key, "messages")) {
            write_messages(out, it.value, host);
        } else if (span_is_string(it.key, "_meta")) {
            write_meta(out, it.value, host);
        } else if (!is_dropped(&it, kind, host)) {
            write_key(out, it.key);
            span_append(out, it.value);
        }
    }
    if (span_is_string(field[TYPE], "input_required"))
        return;
    if (kind == RESULT_OF_TOOL && !field[CONTENT].data)
        write_content(out, field[CONTENT], field[STRUCTURED], host);
    if (host < REVISION_MODERN)
        return;
    if (!field[TYPE].data)
        write_string(out, "resultType", "complete");
    if (kind == RESULT_OF_RESOURCE && !field[TTL].data)
        write_int(out, "ttlMs", 0);
    /* Whatever the backend thinks of a resource, who may read it here depends on the caller. */
    if (kind == RESULT_OF_RESOURCE)
        write_string(out, "cacheScope", "private");
}
