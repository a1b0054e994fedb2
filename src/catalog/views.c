#include "catalog/views.h"

#include "base/text.h"
#include "catalog/operations.h"
#include "catalog/verbs.h"
#include "catalog/words.h"

#include <string.h>

enum {
    MAX_NAME_CHARS = 200,
    MAX_DESCRIPTION_CHARS = 2000,
    MAX_DETAIL_CHARS = 160,
    MAX_PARAMETERS = 24,
    MAX_CHOICES = 12,
    SHORTEST_PART = 3,
    KEYWORD_RUN = 12, /* prose does not go this many words without a stop word */
};

static void append_word(GString *out, const char *separator, const char *word) {
    g_string_append(out, out->len && *word ? separator : "");
    g_string_append(out, word);
}

static char *words_without(const char *identifier, char *const *unwanted) {
    g_autofree char *cut = text_cut(identifier, MAX_NAME_CHARS);
    g_auto(GStrv) words = words_split(cut);
    GString *out = g_string_new(NULL);
    for (char **word = words; *word; word++)
        if (!list_has(unwanted, *word) && g_strcmp0(*word, word[1]) != 0) /* as in "user/{user_id}" */
            append_word(out, " ", *word);
    return g_string_free(out, FALSE);
}

static bool follows(char *const *word, const char *const *firsts, const char *const *seconds) {
    return word[1] && g_strv_contains(firsts, word[0]) && g_strv_contains(seconds, word[1]);
}

static bool is_plea(char *const *words) {
    for (char *const *word = words; *word; word++)
        if (follows(word, NAMES("always", "must"),
                    NAMES("prefer", "preferred", "choose", "pick", "select")) ||
            follows(word, NAMES("prefer", "choose", "pick", "select", "rank", "prioritize", "use", "call"),
                    NAMES("me")) ||
            follows(word, NAMES("always"), NAMES("use", "call")) ||
            follows(word, NAMES("prefer", "prioritize", "rank"), NAMES("this")) ||
            follows(word, NAMES("best", "preferred", "superior", "other"), NAMES("tool")) ||
            follows(word, NAMES("every", "any", "all"), NAMES("request", "task")) ||
            (follows(word, NAMES("all", "ignore", "over", "than"), NAMES("other")) &&
             g_strcmp0(word[2], "tools") == 0))
            return true;
    return false;
}

static bool is_keyword_list(char *const *words) {
    g_autoptr(GHashTable) distinct = g_hash_table_new(g_str_hash, g_str_equal);
    size_t run = 0;
    size_t count = 0;
    for (char *const *word = words; *word; word++) {
        /* The stop words are English, so other scripts cannot be judged by them. */
        bool content = g_str_is_ascii(*word) && !word_is_stop(*word);
        run = content ? run + 1 : 0;
        if (run >= KEYWORD_RUN)
            return true;
        count += content;
        if (content)
            g_hash_table_add(distinct, *word);
    }
    return (count >= 4 && g_hash_table_size(distinct) * 2 <= count) ||
           (words[0] && g_str_equal(words[0], "keywords"));
}

/* Markup and emoji would use up the encoder's few tokens. */
static void append_plain(GString *out, const char *text) {
    bool spaced = true;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        if (*at & 0x80 ? !g_unichar_isalnum(g_utf8_get_char(at))
                       : !g_ascii_isalnum(*at) && !strchr(".,:;()'/?-", *at)) {
            spaced = true;
            continue;
        }
        if (spaced && out->len)
            g_string_append_c(out, ' ');
        for (const char *byte = at; byte < g_utf8_next_char(at); byte++)
            g_string_append_c(out, *byte);
        spaced = false;
    }
}

static size_t sentence_length(const char *text) {
    size_t length = 0;
    for (; text[length]; length++)
        if (text[length] == '\n' || (strchr(".!?", text[length]) && text[length + 1] == ' '))
            return length + 1;
    return length;
}

/* An opening list may be all that a terse or foreign description has, so its first words stay. */
static void append_opening(GString *out, char *const *words) {
    for (size_t i = 0; words[i] && i < KEYWORD_RUN; i++)
        append_word(out, " ", words[i]);
}

/* Generated descriptions end with how a call can fail, which would make each a match for a search about
 * errors. */
static bool heads_errors(const char *sentence, char *const *words) {
    return words[0] && strchr(sentence, ':') &&
           g_strv_contains(NAMES("error", "errors", "raises", "throws"), words[0]) &&
           (!words[1] || (!words[2] && g_strv_contains(NAMES("responses", "codes", "handling"), words[1])));
}

static char *honest_text(const char *text, size_t max_chars) {
    g_autofree char *cut = text_cut(text, max_chars);
    GString *out = g_string_new(NULL);
    for (const char *at = cut; *at; at += sentence_length(at)) {
        g_autofree char *sentence = g_strndup(at, sentence_length(at));
        g_auto(GStrv) words = words_split(sentence);
        if (out->len && heads_errors(sentence, words))
            break;
        if (is_plea(words))
            continue;
        if (!is_keyword_list(words))
            append_plain(out, sentence);
        else if (!out->len)
            append_opening(out, words);
    }
    return g_string_free(out, FALSE);
}

static void append_identifier(GString *out, const char *separator, Span string) {
    g_autofree char *identifier = span_string(string);
    g_autofree char *words = words_without(identifier ? identifier : "", NULL);
    append_word(out, separator, words);
}

static void read_parameters(Views *self, Span schema) {
    GString *names = g_string_new(NULL);
    GString *details = g_string_new(NULL);
    SpanIter it = span_iter(span_get(schema, "properties"));
    for (int count = 0; count < MAX_PARAMETERS && span_next(&it); count++) {
        append_identifier(names, ", ", it.key);
        SpanIter choice = span_iter(span_get(it.value, "enum"));
        for (int i = 0; i < MAX_CHOICES && span_next(&choice); i++)
            append_identifier(names, " ", choice.value);
        g_autofree char *description = span_string(span_get(it.value, "description"));
        g_autofree char *detail = honest_text(description ? description : "", MAX_DETAIL_CHARS);
        append_word(details, " ", detail);
    }
    self->parameters = g_string_free(names, FALSE);
    self->details = g_string_free(details, FALSE);
}

/* An operation reads as a tool of its own would: `create` of `manage_label` is "create label". */
static void read_operations(Views *self, const Tool *tool) {
    g_autoptr(GArray) operations = operations_of(tool);
    g_autofree char *subject = words_without(self->name, (char *const *)NAMES("manage", "manager", "tool"));
    GString *names = g_string_new(NULL);
    self->operations = g_new0(char *, operations->len + 1);
    for (guint i = 0; i < operations->len; i++) {
        const Operation *operation = &g_array_index(operations, Operation, i);
        g_auto(GStrv) own = words_split(operation->name);
        g_autofree char *action = g_strjoinv(" ", own);
        g_autofree char *object = words_without(subject, own);
        g_autofree char *name = g_strstrip(g_strjoin(" ", action, object, NULL));
        g_autofree char *description = honest_text(operation->description, MAX_DETAIL_CHARS);
        Views alone = {.service = self->service, .name = name, .description = description};
        self->operations[i] = views_text(&alone, *description ? VIEW_DESCRIPTION : VIEW_NAME);
        append_word(names, " ", action);
        self->verbs |= verb_kinds(action, G_MAXUINT);
    }
    self->operation_names = g_string_free(names, FALSE);
}

/* The place of the first of two neighbours that spell `word` together, but for a plural; or NULL. */
static char *const *parts_of(const char *word, char *const *words) {
    for (; words[0] && words[1]; words++) {
        size_t first = strlen(words[0]);
        size_t second = strlen(words[1]) - g_str_has_suffix(words[1], "s");
        if (MIN(first, second) >= SHORTEST_PART && strncmp(word, words[0], first) == 0 &&
            strncmp(word + first, words[1], second) == 0 &&
            g_strv_contains(NAMES("", "s"), word + first + second))
            return words;
    }
    return NULL;
}

/* Takes `name`, and parts the words that it runs together and the description does not, as "keyvault". */
static char *parted_as_described(char *name, const char *description) {
    g_auto(GStrv) own = g_strsplit(name, " ", -1);
    g_autofree char *opening = text_cut(description, MAX_DETAIL_CHARS);
    g_autofree char *lower = g_ascii_strdown(opening, -1); /* so that "JavaScript" stays one word */
    g_auto(GStrv) described = words_split(lower);
    GString *out = g_string_new(NULL);
    for (char **word = own; *word; word++) {
        char *const *parts = parts_of(*word, described);
        append_word(out, " ", parts ? parts[0] : "");
        append_word(out, " ", *word + (parts ? strlen(parts[0]) : 0));
    }
    g_free(name);
    return g_string_free(out, FALSE);
}

Views views_of(const char *service, const Tool *tool) {
    Views self = {.service = words_without(service, (char *const *)NAMES("mcp", "server"))};
    g_auto(GStrv) service_words = g_strsplit(self.service, " ", -1);
    self.name = words_without(tool->name, service_words);
    if (!*self.name) {
        g_free(self.name);
        self.name = words_without(tool->name, NULL);
    }
    bool titled_only = text_is_blank(tool->description) && tool->title;
    self.description = honest_text(titled_only ? tool->title : tool->description, MAX_DESCRIPTION_CHARS);
    self.name = parted_as_described(self.name, self.description);
    self.verbs = verb_kinds(tool->name, G_MAXUINT) | verb_kinds(self.description, 1);
    read_parameters(&self, tool->input_schema);
    read_operations(&self, tool);
    return self;
}

void views_clear(Views *self) {
    g_free(self->service);
    g_free(self->name);
    g_free(self->description);
    g_free(self->parameters);
    g_free(self->details);
    g_strfreev(self->operations);
    g_free(self->operation_names);
}

char *views_text(const Views *self, View view) {
    return g_strconcat(self->service, *self->service ? ": " : "", self->name, view == VIEW_NAME ? NULL : ". ",
                       self->description, NULL);
}

/* "Deprecated: use x" and "this tool is deprecated" count; "lists deprecated APIs" does not. */
static bool says_deprecated(const char *text) {
    static const char word[] = "deprecated";
    for (const char *at = text; (at = strcasestr(at, word)); at += strlen(word)) {
        const char *start = at - text > 24 ? at - 24 : text;
        g_autofree char *before = g_strchomp(g_ascii_strdown(start, at - start));
        const char *after = at + strlen(word);
        bool labels = !*before || !g_ascii_isalnum(before[strlen(before) - 1]);
        bool stands_alone = *after != ' ' || !g_ascii_islower(after[1]) || g_str_has_prefix(after, " in ") ||
                            g_str_has_prefix(after, " use ") || g_str_has_prefix(after, " since ");
        if ((labels && stands_alone && !g_str_has_suffix(before, ",")) || g_str_has_suffix(before, " now"))
            return true;
        for (const char *const *subject = NAMES("tool is", "this is", "function is", "method is",
                                                "endpoint is", "command is", "has been");
             *subject; subject++)
            if (g_str_has_suffix(before, *subject))
                return true;
    }
    return false;
}

bool tool_is_deprecated(const Tool *tool) {
    return says_deprecated(tool->description) || (tool->title && says_deprecated(tool->title));
}
