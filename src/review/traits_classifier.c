/* training/governance.py extracts the same features, and says what each zone's letter means. */
#include "review/traits_classifier.h"

#include "base/embedded.h"
#include "base/text.h"
#include "catalog/words.h"

#include <stdlib.h>
#include <string.h>

enum { LEAD_WORDS = 6, OPENING_WORDS = 24, MAX_WORDS = 200, MAX_PARAMETERS = 24, MAX_CHOICES = 64 };
enum { MAX_CHARS = 2000, SURELY_WRITES = -600 }; /* scores are hundredths of log odds */
enum { READ_ONLY, DESTRUCTIVE, PII, HEADS };

typedef struct {
    const char *table; /* sorted lines: a key, a tab, and its class or its weights */
    size_t size;
    GHashTable *features;
} Extraction;

/* What follows the key's tab, or NULL. */
static const char *look_up(const Extraction *self, const char *key) {
    size_t length = strlen(key);
    const char *low = self->table;
    const char *high = self->table + self->size;
    while (low < high) {
        const char *line = low + (high - low) / 2;
        while (line > low && line[-1] != '\n')
            line--;
        int order = strncmp(line, key, length);
        if (order == 0 && line[length] == '\t')
            return line + length + 1;
        if (order >= 0)
            high = line;
        else
            low = line + strcspn(line, "\n") + 1;
    }
    return NULL;
}

/* "" for a word in no class. */
static char *class_of(const Extraction *self, const char *word) {
    g_autofree char *key = g_strconcat("=", word, NULL);
    const char *name = look_up(self, key);
    return name ? g_strndup(name, strcspn(name, "\n")) : g_strdup("");
}

static bool is_in_class(const Extraction *self, const char *word, const char *const *classes) {
    g_autofree char *name = class_of(self, word);
    return g_strv_contains(classes, name);
}

static bool is_verb(const Extraction *self, const char *word) {
    return is_in_class(self, word, NAMES("read", "write", "alter", "replace", "destroy", "run"));
}

static void fold(char *word) {
    size_t length = strlen(word);
    if (length > 4 && g_str_has_suffix(word, "ies")) {
        word[length - 3] = 'y';
        word[length - 2] = '\0';
        return;
    }
    if (length > 3 && word[length - 1] == 's' && word[length - 2] != 's')
        word[--length] = '\0';
    if (length > 4 && word[length - 1] == 'e')
        word[length - 1] = '\0';
}

static GStrv split(const char *text, size_t max_words) {
    g_autofree char *cut = text_cut(text ? text : "", MAX_CHARS);
    GStrv words = words_split(cut);
    bool past = false;
    for (size_t i = 0; words[i]; i++) {
        past |= i == max_words;
        if (past)
            g_clear_pointer(&words[i], g_free);
        else
            fold(words[i]);
    }
    return words;
}

static GStrv split_opening(const char *text) {
    size_t end = 0;
    while (text[end] && !(end >= 2 && strchr(".!?", text[end]) && g_ascii_isspace(text[end + 1]) &&
                          g_ascii_islower(text[end - 1]) && g_ascii_islower(text[end - 2])))
        end++;
    g_autofree char *sentence = g_strndup(text, end);
    return split(sentence, OPENING_WORDS);
}

static void add(Extraction *self, char zone, const char *word) {
    g_hash_table_add(self->features, g_strdup_printf("%c:%s", zone, word));
    g_autofree char *name = class_of(self, word);
    if (*name)
        g_hash_table_add(self->features, g_strdup_printf("%c:#%s", zone, name));
}

static void add_all(Extraction *self, char zone, char *const *words) {
    for (; *words; words++)
        add(self, zone, *words);
}

static void add_first_verb(Extraction *self, char zone, char *const *words, size_t within) {
    size_t i = 0;
    while (words[i] && i < within && !is_verb(self, words[i]))
        i++;
    add(self, zone, words[i] && i < within ? words[i] : "-");
}

static void add_joined_verbs(Extraction *self, char zone, char *const *words, const char *const *joiners) {
    for (; words[0] && words[1]; words++)
        if (g_strv_contains(joiners, words[0]) && is_verb(self, words[1]))
            add(self, zone, words[1]);
}

/* A tool that takes its action as an argument is as dangerous as the worst choice. */
static void add_parameter(Extraction *self, Span key, Span schema) {
    g_autofree char *name = span_string(key);
    g_auto(GStrv) words = split(name, MAX_WORDS);
    add_all(self, 'p', words);
    if (!words[0] || words[1] ||
        !g_strv_contains(NAMES("action", "operation", "op", "method", "command", "subcommand"), words[0]))
        return;
    SpanIter it = span_iter(span_get(schema, "enum"));
    for (int i = 0; i < MAX_CHOICES && span_next(&it); i++) {
        g_autofree char *choice = span_string(it.value);
        g_auto(GStrv) parts = split(choice, LEAD_WORDS);
        add_first_verb(self, 'e', parts, LEAD_WORDS);
    }
}

/* "Deletes" says what the tool does, where "delete" may be advice. */
static void add_stated_verbs(Extraction *self, const char *description) {
    g_autofree char *cut = text_cut(description, MAX_CHARS);
    g_auto(GStrv) words = words_split(cut);
    for (size_t i = 0; words[i] && i < MAX_WORDS; i++) {
        if (!g_str_has_suffix(words[i], "s"))
            continue;
        fold(words[i]);
        if (is_in_class(self, words[i], NAMES("write", "alter", "destroy")))
            add(self, 'z', words[i]);
    }
}

static bool has_any(const Extraction *self, const char *const *features) {
    while (*features && !g_hash_table_contains(self->features, *features))
        features++;
    return *features != NULL;
}

static bool says_read_only(char *const *words) {
    for (; words[0] && words[1]; words++)
        if (g_str_equal(words[0], "read") && g_str_equal(words[1], "only"))
            return true;
    return false;
}

static void add_combinations(Extraction *self, char *const *opening) {
    bool runs_code = has_any(self, NAMES("v:#run", "d:#run")) && has_any(self, NAMES("n:#code", "s:#code"));
    bool takes_code =
        !has_any(self, NAMES("v:#read")) && has_any(self, NAMES("t:#run")) && has_any(self, NAMES("p:#code"));
    if (!has_any(self, NAMES("v:#read", "d:#read")))
        g_hash_table_add(self->features, g_strdup("no-reading-verb"));
    if (has_any(self, NAMES("v:#alter", "v:#replace", "c:#alter")) &&
        has_any(self, NAMES("n:#content", "s:#content")))
        g_hash_table_add(self->features, g_strdup("rewrites-content"));
    if (says_read_only(opening))
        g_hash_table_add(self->features, g_strdup("says-read-only"));
    else if (runs_code || takes_code)
        g_hash_table_add(self->features, g_strdup("runs-code"));
}

static void extract(Extraction *self, const Tool *tool) {
    const char *description =
        text_is_blank(tool->description) && tool->title ? tool->title : tool->description;
    g_auto(GStrv) name = split(tool->name, MAX_WORDS);
    g_auto(GStrv) text = split(description, MAX_WORDS);
    g_auto(GStrv) opening = split_opening(description);
    g_hash_table_add(self->features, g_strdup("bias"));
    add_all(self, 'n', name);
    add_all(self, 's', opening);
    add_first_verb(self, 'v', name, MAX_WORDS);
    add_first_verb(self, 'd', text, LEAD_WORDS);
    for (char **word = text; *word; word++)
        if (is_in_class(self, *word, NAMES("warning", "destroy", "run", "people", "private")))
            add(self, 't', *word);
    SpanIter it = span_iter(span_get(tool->input_schema, "properties"));
    for (int i = 0; i < MAX_PARAMETERS && span_next(&it); i++)
        add_parameter(self, it.key, it.value);
    add_joined_verbs(self, 'c', name, NAMES("and", "or", "then"));
    add_joined_verbs(self, 'a', name, NAMES("and", "or", "then"));
    add_joined_verbs(self, 'c', opening, NAMES("and", "or", "then"));
    add_joined_verbs(self, 'a', text, NAMES("also"));
    add_stated_verbs(self, description);
    add_combinations(self, opening);
}

TextTraits classify_text(const Tool *tool) {
    g_autoptr(GHashTable) features = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Extraction self = {.features = features};
    self.table = embedded_file(CLASSIFIER_TABLE, &self.size);
    extract(&self, tool);

    long scores[HEADS] = {0};
    GHashTableIter it;
    g_hash_table_iter_init(&it, features);
    for (void *feature; g_hash_table_iter_next(&it, &feature, NULL);) {
        char *weights = (char *)look_up(&self, feature);
        for (int head = 0; weights && head < HEADS; head++)
            scores[head] += strtol(weights, &weights, 10);
    }
    bool destructive = scores[DESTRUCTIVE] > 0;
    return (TextTraits){{scores[READ_ONLY] > 0 && !destructive, destructive, scores[PII] > 0},
                        destructive || scores[READ_ONLY] < SURELY_WRITES};
}

Traits traits_resolve(const Tool *tool, TextTraits text) {
    bool claimed = tool->hints_read_only == STATED_YES;
    Traits traits = {.read_only = claimed && !text.surely_writes, .pii = text.traits.pii};
    /* Some SDKs set destructiveHint on every tool, so beside readOnlyHint it counts only if the text agrees.
     */
    if (tool->hints_destructive == STATED_YES)
        traits.destructive = !claimed || text.traits.destructive;
    else if (tool->hints_destructive == UNSTATED)
        traits.destructive = !traits.read_only && text.traits.destructive;
    traits.read_only &= !traits.destructive;
    return traits;
}
