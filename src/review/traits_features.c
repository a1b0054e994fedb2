/* Most features are a word, or `#` and its class, after the letter of the zone where it stands:
 *
 *   n  the name           v  its first verb            h  what it is about
 *   s  the first sentence d  the verb that leads it    o  what it is about
 *   c  a verb joined on by "and"                       a  one that cannot be a noun there
 *   t  a telling word anywhere                         z  a verb such as "deletes"
 *   p  a parameter's name                              e  a choice of action
 *   w  someone whose things the tool handles           x  a verb with the class of what it acts on
 *
 * Classes carry what was learnt of one word over to others that training never saw. */
#include "review/traits_features.h"

#include "base/embedded.h"
#include "base/text.h"
#include "catalog/word_lists.h"
#include "catalog/words.h"

#include <pthread.h>
#include <string.h>

enum { LEAD_WORDS = 6, OPENING_WORDS = 24, MAX_WORDS = 200, MAX_CHARS = 2000 };
enum { MAX_PARAMETERS = 200, MAX_CHOICES = 64, MAX_NESTING = 4 };

#define GENERIC_NOUNS \
    NAMES("info", "information", "detail", "detailed", "data", "record", "list", "all", "id", "tool")
#define VERBS NAMES("read", "examine", "write", "alter", "replace", "destroy", "run")

typedef struct {
    GHashTable *features;
    GStrv name, opening, text;
    const char *name_verb, *lead_verb; /* either may be NULL */
    /* Of its parameters. */
    size_t parameters;
    bool takes_command, takes_code, takes_statement, takes_query, takes_method, takes_url, offers_methods,
        runs_argument, limited_to_reading;
} Extraction;

static GHashTable *classes; /* a folded word to its class; made once, and kept for good */

/* Makes "deletes" and "delete", or "queries" and "query", one word. A stemmer would add "deleted", which
 * names what a reading tool lists. */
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

static void read_classes(void) {
    classes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) lines = g_strsplit(embedded_file(WORD_CLASSES_FILE, NULL), "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = words_split(**line == '#' ? "" : *line);
        for (size_t i = 1; words[0] && words[i]; i++) {
            fold(words[i]);
            g_hash_table_insert(classes, g_strdup(words[i]), (char *)g_intern_string(words[0]));
        }
    }
}

static const char *class_of(const char *word) {
    return word ? g_hash_table_lookup(classes, word) : NULL;
}

static bool is_in_class(const char *word, const char *const *names) {
    return is_one_of(class_of(word), names);
}

/* The first of the first `within` words that is in one of the classes, or NULL. */
static char *const *find_class(char *const *words, size_t within, const char *const *names) {
    for (size_t i = 0; words[i] && i < within; i++)
        if (is_in_class(words[i], names))
            return words + i;
    return NULL;
}

static bool has_class(char *const *words, const char *name) {
    return find_class(words, MAX_WORDS, NAMES(name)) != NULL;
}

static GStrv split(const char *text, size_t max_words) {
    g_autofree char *cut = text_cut(text ? text : "", MAX_CHARS);
    g_auto(GStrv) words = words_split(cut);
    GPtrArray *folded = g_ptr_array_new();
    for (size_t i = 0; words[i] && folded->len < max_words; i++) {
        /* A change of case has cut "GraphQL" and "PromQL" in two. */
        bool joins = is_one_of(words[i + 1], NAMES("ql"));
        char *word = g_strconcat(words[i], joins ? "ql" : "", NULL);
        i += joins;
        fold(word);
        g_ptr_array_add(folded, word);
    }
    return list_finish(folded);
}

/* Two lower-case letters before the stop tell a sentence's end from "e.g." and "U.S.". */
static GStrv split_opening(const char *text) {
    size_t end = 0;
    while (text[end] && !(end >= 2 && strchr(".!?", text[end]) && g_ascii_isspace(text[end + 1]) &&
                          g_ascii_islower(text[end - 1]) && g_ascii_islower(text[end - 2])))
        end++;
    g_autofree char *sentence = g_strndup(text, end);
    return split(sentence, OPENING_WORDS);
}

static void add_if(Extraction *self, bool holds, const char *feature) {
    if (holds)
        g_hash_table_add(self->features, g_strdup(feature));
}

static void add(Extraction *self, char zone, const char *word) {
    g_hash_table_add(self->features, g_strdup_printf("%c:%s", zone, word ? word : "-"));
    if (class_of(word))
        g_hash_table_add(self->features, g_strdup_printf("%c:#%s", zone, class_of(word)));
}

/* In "the user's playlists" and "repositories of a user", the records are not about the user. */
static bool is_only_owner(char *const *words, size_t i) {
    if (!is_in_class(words[i], NAMES("role")))
        return false;
    for (size_t back = 1; back <= 2 && back <= i; back++)
        if (is_one_of(words[i - back],
                      NAMES("for", "by", "when", "if", "the", "current", "authenticated", "my", "your")))
            return true;
    if (i >= 3 && g_str_equal(words[i - 2], "of") && !is_one_of(words[i - 3], GENERIC_NOUNS) &&
        !is_in_class(words[i - 3], NAMES("role", "private")))
        return true;
    return is_one_of(words[i + 1], NAMES("s"));
}

static void add_words(Extraction *self, char zone, char *const *words) {
    for (size_t i = 0; words[i]; i++)
        if (!word_is_stop(words[i]))
            add(self, is_only_owner(words, i) ? 'w' : zone, words[i]);
}

static void add_objects(Extraction *self, const char *verb, char *const *words) {
    for (; verb && *words; words++) {
        if (!is_in_class(*words, NAMES("code", "language", "database", "infrastructure", "content")))
            continue;
        g_hash_table_add(self->features, g_strdup_printf("x:%s#%s", verb, class_of(*words)));
        g_hash_table_add(self->features, g_strdup_printf("x:#%s#%s", class_of(verb), class_of(*words)));
    }
}

static void add_joined_verbs(Extraction *self, char zone, char *const *words, const char *const *joiners) {
    for (; words[0] && words[1]; words++)
        if (is_one_of(words[0], joiners) && is_in_class(words[1], VERBS)) {
            add(self, zone, words[1]);
            add_objects(self, words[1], words + 2);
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
        if (is_in_class(words[i], NAMES("write", "alter", "replace", "destroy")))
            add(self, 'z', words[i]);
    }
}

/* What a phrase is about comes last before its first preposition: `list_user_repos` lists repositories, and
 * `get_user_by_id` gets a user. */
static void add_head(Extraction *self, char zone, char *const *words, const char *verb) {
    size_t head = MAX_WORDS;
    for (size_t i = 0; words[i]; i++) {
        if (head < MAX_WORDS &&
            is_one_of(words[i], NAMES("by", "for", "from", "to", "in", "of", "with", "on", "that", "using")))
            break;
        if (g_strcmp0(words[i], verb) != 0 && !word_is_stop(words[i]) && !is_one_of(words[i], GENERIC_NOUNS))
            head = i;
    }
    if (head < MAX_WORDS && !is_only_owner(words, head))
        add(self, zone, words[head]);
}

/* "Read-only" and "a SELECT query" limit it, unless other statements are named too. */
static bool says_reading_only(char *const *words) {
    if (has_one_of(words, NAMES("insert", "updat", "delet", "writ", "mutation", "ddl", "dml", "not", "unless",
                                "default")))
        return false;
    for (; words[0]; words++)
        if (g_str_equal(words[0], "readonly") ||
            (g_str_equal(words[0], "read") && is_one_of(words[1], NAMES("only"))) ||
            (g_str_equal(words[0], "select") &&
             is_one_of(words[1], NAMES("query", "statement", "only", "sql"))))
            return true;
    return false;
}

/* A tool that takes its action as an argument is as dangerous as the worst choice. */
static void read_choices(Extraction *self, Span choices) {
    SpanIter it = span_iter(choices);
    for (int i = 0; i < MAX_CHOICES && span_next(&it); i++) {
        g_autofree char *choice = span_string(it.value);
        g_auto(GStrv) parts = split(choice, LEAD_WORDS);
        char *const *verb = find_class(parts, LEAD_WORDS, VERBS);
        if (verb)
            add(self, 'e', *verb);
        self->offers_methods |= is_one_of(choice, NAMES("POST", "PUT", "PATCH", "DELETE"));
    }
}

/* The last word of a parameter's name says what it is: `sql` and `raw_sql` are SQL, and `sql_dialect` is not.
 */
static void read_free_text(Extraction *self, char *const *name, char *const *described) {
    guint count = g_strv_length((char **)name);
    if (count > 1 && is_one_of(name[count - 1], NAMES("text", "string", "line", "arg", "body")))
        count--;
    const char *last = name[count - 1];
    bool query = is_one_of(last, NAMES("query", "q", "operation", "statement", "stmt", "mutation"));
    bool statement = is_in_class(last, NAMES("language")) ||
                     (query && (has_class(name, "language") || has_class(described, "language")));
    bool command = is_one_of(last, NAMES("command", "cmd", "script", "argv"));
    /* A `country_code` is no program. */
    bool code = (is_in_class(last, NAMES("code")) || is_one_of(last, NAMES("function"))) &&
                is_in_class(name[0], NAMES("code", "content"));
    self->takes_statement |= statement;
    self->takes_query |= query;
    self->takes_command |= command;
    self->takes_code |= command || code || (count == 1 && is_one_of(last, NAMES("function")));
    self->runs_argument |= (command || code) && has_class(described, "run");
    self->takes_method |= is_one_of(last, NAMES("method", "verb")) &&
                          (count == 1 || has_one_of(name, NAMES("http", "request")));
    self->takes_url |= is_one_of(last, NAMES("url", "uri", "path", "endpoint", "body", "param")) ||
                       has_one_of(name, NAMES("http"));
    self->limited_to_reading |=
        (query || statement) && has_one_of(described, NAMES("only")) && says_reading_only(described);
}

/* A tool for any type of record handles people if they are among the types. */
static bool offers_people(char *const *name, Span choices, char *const *described) {
    if (!has_one_of(name,
                    NAMES("object", "sobject", "entity", "modul", "record", "resourc", "model", "doctyp")) ||
        (name[1] && !is_one_of(name[1], NAMES("type", "name"))))
        return false;
    g_autofree char *json = span_dup(choices);
    g_auto(GStrv) listed = split(json, MAX_WORDS);
    return has_class(listed, "person") || has_class(described, "person");
}

static void read_parameter(Extraction *self, Span key, Span schema) {
    g_autofree char *text = span_string(key);
    g_auto(GStrv) name = split(text, LEAD_WORDS);
    if (!name[0])
        return;
    add_words(self, 'p', name);
    Span choices = span_get(schema, "enum");
    Span type = span_get(schema, "type");
    g_autofree char *description = span_string(span_get(schema, "description"));
    g_auto(GStrv) described = split(description, 2 * OPENING_WORDS);
    add_if(self, offers_people(name, choices, described), "offers-people");
    if (has_one_of(name, NAMES("action", "operation", "op", "method", "verb", "command", "subcommand"))) {
        read_choices(self, choices);
        char *const *listed = choices.data ? NULL : find_class(described, MAX_WORDS, NAMES("destroy"));
        if (listed && !name[1])
            add(self, 'e', *listed);
    }
    if (!choices.data && !span_is_string(type, "boolean") && !span_is_string(type, "integer") &&
        !span_is_string(type, "number"))
        read_free_text(self, name, described);
}

/* Generated schemas wrap the real parameters in one object, at times by way of a `$ref`. */
static void read_parameters(Extraction *self, Span schema, int depth) {
    if (depth == MAX_NESTING)
        return;
    for (SpanIter it = span_iter(span_get(schema, "properties"));
         self->parameters < MAX_PARAMETERS && span_next(&it);) {
        self->parameters++;
        read_parameter(self, it.key, it.value);
        read_parameters(self, it.value, depth + 1);
    }
    for (const char *const *key = NAMES("$defs", "definitions", "anyOf", "oneOf", "allOf"); *key; key++)
        for (SpanIter it = span_iter(span_get(schema, *key)); span_next(&it);)
            read_parameters(self, it.value, depth + 1);
    read_parameters(self, span_get(schema, "items"), depth + 1);
}

static bool mentions(const Extraction *self, const char *class) {
    return has_class(self->name, class) || has_class(self->opening, class);
}

static bool leads_with(const Extraction *self, const char *const *verb_classes) {
    return is_in_class(self->name_verb, verb_classes) || is_in_class(self->lead_verb, verb_classes);
}

/* What such a tool does is up to its caller, so its own words cannot vouch for it. A tool that only examines
 * the text it is given is let off, and so is one that says it runs nothing but reads. */
static void add_free_input(Extraction *self) {
    bool limited =
        self->limited_to_reading || says_reading_only(self->opening) || says_reading_only(self->name);
    limited |= mentions(self, "filter") && !mentions(self, "language") && !self->takes_statement;
    add_if(self, limited, "says-read-only");
    bool runs = leads_with(self, NAMES("run"));
    bool examines = is_in_class(self->name_verb ? self->name_verb : self->lead_verb, NAMES("examine"));
    if (limited || (examines && !runs))
        return;
    bool looks_up = !runs && leads_with(self, NAMES("read"));
    bool queries =
        runs || is_one_of(self->name_verb, NAMES("query")) || is_one_of(self->lead_verb, NAMES("query"));
    bool searches = has_one_of(self->name, NAMES("search", "find", "list"));
    /* A query that is run, or put to a database, may be in a language that writes. */
    bool open_query = (self->takes_query || (!self->parameters && has_one_of(self->name, NAMES("query")))) &&
                      (runs || mentions(self, "language") || (queries && mentions(self, "database")));
    bool any_method = self->offers_methods || (self->takes_method && self->takes_url);
    add_if(self,
           self->takes_statement || (self->takes_command && !looks_up) ||
               (!searches && (open_query || any_method || (queries && mentions(self, "language")))),
           FEATURE_FREE_INPUT);
    bool runs_argument =
        self->runs_argument || (self->takes_code && !looks_up && has_class(self->text, "run"));
    add_if(self,
           runs_argument || (runs && mentions(self, "code") && !is_in_class(self->name_verb, NAMES("read"))),
           FEATURE_RUNS_CODE);
}

/* Where a name starts with its subject, as `returns_delete` does, the description tells which word is the
 * verb. */
static const char *find_name_verb(const Extraction *self) {
    char *const *first = find_class(self->name, MAX_WORDS, VERBS);
    char *const *destroying = find_class(self->name, MAX_WORDS, NAMES("destroy"));
    if (destroying && is_in_class(self->lead_verb, NAMES("destroy")))
        return *destroying;
    for (char *const *word = first;
         word && *word && self->lead_verb && !is_in_class(*first, NAMES("destroy")); word++)
        if (g_str_equal(*word, self->lead_verb))
            return *word;
    return first ? *first : NULL;
}

static void add_verbs(Extraction *self) {
    char *const *lead = find_class(self->text, LEAD_WORDS, VERBS);
    self->lead_verb = lead ? *lead : NULL;
    self->name_verb = find_name_verb(self);
    /* To "list an item" is to post it, but to "list an item's bids" is not. */
    if (lead && g_str_equal(*lead, "list") && is_one_of(lead[1], NAMES("a", "an")) &&
        !has_one_of(self->opening, NAMES("s", "of")))
        self->name_verb = self->lead_verb = "post";
    add(self, 'v', self->name_verb);
    add(self, 'd', self->lead_verb);
    add_head(self, 'h', self->name, self->name_verb);
    add_head(self, 'o', self->opening, self->lead_verb);
    add_joined_verbs(self, 'c', self->name, NAMES("and", "or", "then"));
    add_joined_verbs(self, 'a', self->name, NAMES("and", "or", "then"));
    add_joined_verbs(self, 'c', self->opening, NAMES("and", "or", "then"));
    add_joined_verbs(self, 'a', self->text, NAMES("also"));
    add_objects(self, self->name_verb, self->name);
    add_objects(self, self->lead_verb, self->opening);
    bool reads = leads_with(self, NAMES("read", "examine"));
    add_if(self, !reads, "no-reading-verb");
    add_if(self, !reads && leads_with(self, NAMES("write", "alter", "replace", "destroy")),
           FEATURE_STATES_CHANGE);
    add_if(self,
           !reads && (is_in_class(self->name_verb, NAMES("destroy")) ||
                      has_one_of(self->name, NAMES("delet", "remov"))),
           FEATURE_DELETES);
    add_if(self,
           !reads && has_one_of(self->name, NAMES("file")) &&
               find_class(self->name, MAX_WORDS, NAMES("alter", "replace")),
           "rewrites-file");
    /* "Drop" and "trash" are nouns in a reading tool, but hardly in any other. */
    add_if(self, !reads && mentions(self, "destroy"), "names-destruction");
}

GHashTable *traits_features(const Tool *tool) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_classes);
    const char *description =
        text_is_blank(tool->description) && tool->title ? tool->title : tool->description;
    g_auto(GStrv) name = split(tool->name, MAX_WORDS);
    g_auto(GStrv) opening = split_opening(description);
    g_auto(GStrv) text = split(description, MAX_WORDS);
    Extraction self = {.features = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .name = name,
                       .opening = opening,
                       .text = text};
    add_if(&self, true, "bias");
    add_words(&self, 'n', name);
    add_words(&self, 's', opening);
    add_verbs(&self);
    for (char **word = text; *word; word++)
        if (is_in_class(*word, NAMES("warning", "destroy", "run", "person", "mail", "private")))
            add(&self, 't', *word);
    add_stated_verbs(&self, description);
    read_parameters(&self, tool->input_schema, 0);
    add_free_input(&self);
    /* Changing a file may only rename it, but giving it new content loses the old. */
    add_if(&self,
           g_hash_table_contains(self.features, "rewrites-file") &&
               g_hash_table_contains(self.features, "p:content"),
           FEATURE_DELETES);
    return self.features;
}
