#include "router/answer/prerequisites.h"

#include "base/text.h"
#include "catalog/general.h"
#include "catalog/words.h"

#include <string.h>

enum { READ_CHARS = 2000, MAX_ARGUMENTS = 8, MAX_NAME_CHARS = 100, STEM_LETTERS = 3, CUE_REACH = 4 };

#define LOOKUP_WORDS "list search find query get all take read describe show fetch lookup retrieve resolve"

typedef struct {
    const Scope *scope;
    const Server *server;
    const Tool *tool;
    const char *request;
    Prerequisite *found;
    size_t count;
} Inquiry;

/* Nothing that destroys is worth suggesting as a mere preparation. */
static bool may_precede(const Inquiry *self, const Tool *other) {
    return other != self->tool && !server_policy(self->server, other)->traits.destructive &&
           gate_access(self->scope, self->server, other, (Flags){0}) <= ACCESS_NEEDS_FLAG;
}

/* `argument` is what it gives, or NULL if it is simply to be called first. */
static void add(Inquiry *self, const Tool *other, const char *argument) {
    for (size_t i = 0; i < self->count; i++)
        if (self->found[i].tool == other)
            return;
    if (self->count == MAX_PREREQUISITES)
        return;
    g_autofree char *id = text_flatten(self->tool->id, MAX_NAME_CHARS);
    g_autofree char *given = text_flatten(argument, MAX_NAME_CHARS);
    self->found[self->count++] =
        (Prerequisite){other, argument ? g_strdup_printf("gives the %s that %s takes", given, id)
                                       : g_strdup_printf("comes before %s", id)};
}

static bool is_one_of(const char *word, const char *const *list) {
    for (; word && *list; list++)
        if (g_ascii_strcasecmp(word, *list) == 0)
            return true;
    return false;
}

/* The words of a sentence, with identifiers kept whole. */
static GStrv tokens_of(const char *sentence) {
    GPtrArray *tokens = g_ptr_array_new();
    for (const char *at = sentence; *at; at++) {
        size_t length = 0;
        while (g_ascii_isalnum(at[length]) || at[length] == '_' || at[length] == '-')
            length++;
        if (length) {
            g_ptr_array_add(tokens, g_strndup(at, length));
            at += length - 1;
        }
    }
    return list_finish(tokens);
}

/* A tool is also named as what to use instead, or next. Only the words around the name tell which is meant.
 * Where a value comes "from" a tool that changes things, the host is not to call it for the value's sake.
 */
static bool is_cued(char *const *tokens, size_t at, bool looks) {
    bool cued = false;
    for (size_t i = 0; tokens[i]; i++) {
        if (is_one_of(tokens[i],
                      NAMES("instead", "prefer", "rather", "unlike", "afterwards", "not", "never")))
            return false;
        if (i < at && at - i <= CUE_REACH)
            cued |= is_one_of(tokens[i], NAMES("first", "requires", "must")) ||
                    (looks && is_one_of(tokens[i], NAMES("from", "after", "by", "via")));
        if (i > at && i - at <= CUE_REACH)
            cued |= is_one_of(tokens[i], NAMES("first", "before", "beforehand")) ||
                    (i == at + 2 && is_one_of(tokens[i], NAMES("find", "obtain", "discover", "look")));
    }
    return cued;
}

/* A name that is one plain word, such as `search`, is only taken for a name when it is quoted. */
static bool reads_as_name(const char *sentence, const char *token) {
    const char *at = strstr(sentence, token);
    g_auto(GStrv) words = words_split(token);
    return g_strv_length(words) > 1 || (at > sentence && strchr("`'\"", at[-1]));
}

static void follow_names(Inquiry *self, const char *text, const char *argument) {
    g_autofree char *head = text_cut(text, READ_CHARS);
    g_auto(GStrv) sentences = g_strsplit_set(head, ".;\n", -1);
    for (char **sentence = sentences; *sentence; sentence++) {
        g_auto(GStrv) tokens = tokens_of(*sentence);
        for (size_t i = 0; tokens[i]; i++) {
            const Tool *other = listing_find(self->server->listing, tokens[i]);
            if (other && may_precede(self, other) && reads_as_name(*sentence, tokens[i]) &&
                (is_cued(tokens, i, other->looks_read_only) || (argument && other->looks_read_only)))
                add(self, other, argument);
        }
    }
}

static bool has_term(const GArray *terms, Term term) {
    for (guint i = 0; i < terms->len; i++)
        if (g_array_index(terms, Term, i) == term)
            return true;
    return false;
}

/* How many arguments it requires; negative if it wants the very one that it should give, or any id of its
 * own. */
static int count_required(const Tool *other, const char *argument, const char *noun) {
    int count = 0;
    for (SpanIter it = span_iter(span_get(other->input_schema, "required")); span_next(&it); count++) {
        g_autofree char *name = span_string(it.value);
        if (!name || g_str_equal(name, argument) || is_one_of(name, NAMES("id", "uuid")) ||
            strcasestr(name, noun))
            return -1;
    }
    return count;
}

/* The sibling whose name is a look-up of `noun` and says nothing else, beyond what the tool's own name and
 * its argument say: `list_issues` for an issue, but not `list_issue_types`. The least demanding one wins. */
static bool add_finder(Inquiry *self, const char *noun, const char *argument) {
    g_autoptr(GArray) subject = terms_of(noun);
    if (subject->len != 1)
        return false;
    g_autofree char *stem = text_cut(noun, STEM_LETTERS);
    g_autofree char *own =
        g_strjoin(" ", LOOKUP_WORDS, noun, argument, self->tool->name, self->server->spec->id, NULL);
    g_autoptr(GArray) allowed = terms_of(own);
    g_autoptr(GArray) lookups = terms_of(LOOKUP_WORDS);
    const Listing *listing = self->server->listing;
    const Tool *best = NULL;
    int least = G_MAXINT;
    for (const Tool *other = listing->tools; other < listing->tools + listing->count; other++) {
        if (!strcasestr(other->name, stem) || !may_precede(self, other))
            continue;
        g_autoptr(GArray) terms = terms_of(other->name);
        bool fits = has_term(terms, g_array_index(subject, Term, 0));
        bool looks = other->looks_read_only;
        for (guint i = 0; fits && i < terms->len; i++) {
            fits = has_term(allowed, g_array_index(terms, Term, i));
            looks |= has_term(lookups, g_array_index(terms, Term, i));
        }
        int required = fits && looks ? count_required(other, argument, noun) : -1;
        /* One that can take the id itself more likely gets one thing than finds them. */
        bool takes_it = span_get(span_get(other->input_schema, "properties"), argument).data;
        int cost = required + 2 * (int)terms->len + 4 * takes_it;
        if (required >= 0 && cost < least) {
            best = other;
            least = cost;
        }
    }
    if (best)
        add(self, best, argument);
    return best;
}

/* "issue 12" or "job #88" gives an id, and so does a word like `PROJ-12` or `rec8KqZ`. */
static bool request_gives_id(const char *request, const char *noun) {
    g_auto(GStrv) tokens = tokens_of(request);
    for (size_t i = 0; tokens[i]; i++) {
        const char *digit = strpbrk(tokens[i], "0123456789");
        if (digit && ((i && g_ascii_strcasecmp(tokens[i - 1], noun) == 0) ||
                      (digit > tokens[i] && g_ascii_isalpha(*tokens[i]) && strlen(tokens[i]) > 4)))
            return true;
    }
    return false;
}

static bool is_id_word(const char *word) {
    return is_one_of(word, NAMES("id", "ids", "uuid", "uid", "guid", "gid", "key", "number", "or"));
}

/* Many servers start every name with their own. */
static bool is_brand(const Inquiry *self, const char *word) {
    const Listing *listing = self->server->listing;
    size_t count = 0;
    while (count < listing->count && g_ascii_strncasecmp(listing->tools[count].name, word, strlen(word)) == 0)
        count++;
    return count == listing->count;
}

/* `channel_id` is a channel's. A bare `id` is that of what the tool's name speaks of, the last noun first. */
static void find_id(Inquiry *self, const char *argument) {
    g_auto(GStrv) words = words_split(argument);
    guint count = g_strv_length(words);
    if (!count || !is_id_word(words[count - 1]) || is_one_of(argument, NAMES("key", "number")))
        return;
    while (count && is_id_word(words[count - 1]))
        count--;
    g_auto(GStrv) name = count ? NULL : words_split(self->tool->name);
    char **nouns = count ? words + count - 1 : name;
    for (guint i = count ? 1 : g_strv_length(name); i-- > 0;)
        if (!strstr(LOOKUP_WORDS, nouns[i]) && !is_brand(self, nouns[i]) &&
            (request_gives_id(self->request, nouns[i]) || add_finder(self, nouns[i], argument)))
            return;
}

/* "A reference from the page snapshot": the clause's last word is where the value comes from. */
static void find_source(Inquiry *self, const char *description, const char *argument) {
    const char *from = strstr(description, " from the ");
    g_autofree char *clause = from ? g_strndup(from, strcspn(from, ".,;(\n")) : NULL;
    g_auto(GStrv) words = clause ? words_split(clause) : NULL;
    if (words)
        add_finder(self, words[g_strv_length(words) - 1], argument);
}

size_t prerequisites_of(const Scope *scope, const Server *server, const Tool *tool, const char *request,
                        Prerequisite found[MAX_PREREQUISITES]) {
    Inquiry self = {scope, server, tool, request, found, 0};
    follow_names(&self, tool->description, NULL);
    Span properties = span_get(tool->input_schema, "properties");
    SpanIter it = span_iter(span_get(tool->input_schema, "required"));
    for (int read = 0; read < MAX_ARGUMENTS && span_next(&it); read++) {
        g_autofree char *argument = span_string(it.value);
        if (!argument)
            continue;
        g_autofree char *description = span_string(span_get(span_get(properties, argument), "description"));
        size_t before = self.count;
        if (description)
            follow_names(&self, description, argument);
        if (description && self.count == before)
            find_source(&self, description, argument);
        if (self.count == before)
            find_id(&self, argument);
    }
    if (general_kind(tool) == GENERAL_SQL && !add_finder(&self, "table", "table names"))
        add_finder(&self, "schema", "table names");
    return self.count;
}
