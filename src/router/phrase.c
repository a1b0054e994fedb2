#include "router/phrase.h"

#include "base/embedded.h"
#include "base/text.h"
#include "catalog/verbs.h"

#include <string.h>

enum { MAX_TERMS = 48, MAX_MENTIONS = 12, MAX_PREFIX_WORDS = 4, MAX_STEP_TOKENS = 48, MIN_PART_TOKENS = 2 };
enum { MAX_VERB_LIST_BYTES = 40 };
enum { TAG_NONE, TAG_NEXT, TAG_EARLIER, TAG_COUNT };
#define FAINT_BRAND 0.05F
#define BOUNDARY_ODDS 0.5F

static void mention_clear(void *mention) {
    g_free(((Mention *)mention)->word);
}

/* The tagger cannot tell a product that it never met from a user's name for a database of their own. */
static bool is_well_known(const char *word) {
    size_t size = 0;
    const char *products = embedded_file("/models/products.txt", &size);
    g_autofree char *line = g_strconcat("\n", word, "\n", NULL);
    return memmem(products, size, line, strlen(line)) != NULL;
}

/* `mention` has all but what follows from the word. */
static void add_mention(Phrase *self, const char *word, Mention mention) {
    for (guint i = 0; i < self->mentions->len; i++) {
        Mention *known = &g_array_index(self->mentions, Mention, i);
        if (g_str_equal(known->word, word)) {
            known->brand = MAX(known->brand, mention.brand);
            known->capital |= mention.capital;
            return;
        }
    }
    g_autoptr(GArray) terms = terms_of(word);
    if (!terms->len || self->mentions->len >= MAX_MENTIONS)
        return;
    mention.word = g_strdup(word);
    mention.term = g_array_index(terms, Term, 0);
    mention.well_known = is_well_known(word);
    g_array_append_val(self->mentions, mention);
}

static void add_mentions(Phrase *self, const char *start, size_t length, Mention mention) {
    g_autofree char *lower = g_utf8_strdown(start, (gssize)length); /* so that "GitHub" stays one word */
    g_auto(GStrv) words = words_split(lower);
    for (char **word = words; *word; word++)
        if (!g_strv_contains(NAMES("mcp", "server"), *word))
            add_mention(self, *word, mention);
}

/* Where a step's "service: " ends, or else its start. */
static const char *after_prefix(const char *text) {
    const char *colon = strstr(text, ": ");
    size_t spaces = 0;
    for (const char *at = text; colon && at < colon; at++)
        spaces += *at == ' ';
    return colon && spaces < MAX_PREFIX_WORDS ? colon + 2 : text;
}

/* Hosts guess at a tool's name, as in `fetchUsage` or `fetch_usage`, but the encoder knows words. */
static char *as_words(const char *step, const char *body) {
    g_autofree char *first = g_strndup(body, strcspn(body, " ("));
    g_auto(GStrv) words = words_split(first);
    g_autofree char *spaced = g_strjoinv(" ", words);
    bool identifier = g_ascii_islower(*first) || strchr(first, '_');
    return g_strdup_printf("%.*s%s%s", (int)(body - step), step, identifier ? spaced : first,
                           body + strlen(first));
}

/* The last word of what follows the verb, up to a preposition or a value: "comment" in "delete an issue
 * comment by id", and "role" in "create role Billing Admin". */
static Term object_of(const char *body) {
    g_auto(GStrv) words = g_strsplit_set(body, " \t\r\n", -1);
    const char *object = NULL;
    for (char **word = *words ? words + 1 : words; *word; word++) {
        bool plain = strspn(*word, "abcdefghijklmnopqrstuvwxyz") == strlen(*word) && !word_is_stop(*word);
        if (plain && **word)
            object = *word;
        else if (object)
            break;
    }
    g_autoptr(GArray) terms = terms_of(object ? object : "");
    return terms->len ? g_array_index(terms, Term, 0) : 0;
}

static bool is_question(const char *body) {
    g_autofree char *first = g_ascii_strdown(body, (gssize)strcspn(body, " '"));
    return strchr(body, '?') ||
           g_strv_contains(NAMES("what", "whats", "which", "who", "when", "where", "why", "how", "is", "are",
                                 "any", "did", "does", "do", "has", "have"),
                           first);
}

static bool is_other_script(const char *text) {
    int lead = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        if (g_unichar_isalpha(g_utf8_get_char(at)))
            lead += g_unichar_get_script(g_utf8_get_char(at)) == G_UNICODE_SCRIPT_LATIN ? -1 : 1;
    return lead > 0;
}

/* People call errors by their HTTP status, as in "404s" and "5xx", which the encoder reads as mere numbers.
 */
static char *with_statuses_spelled(const char *text) {
    GString *out = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        bool starts = (*at == '4' || *at == '5') && (at == text || at[-1] == ' ');
        bool plural = starts && at[1] && strchr("012", at[1]) && g_ascii_isdigit(at[2]) && at[3] == 's';
        size_t length = plural ? 4 : starts && g_str_has_prefix(at + 1, "xx") ? 3 : 0;
        if (length && !g_ascii_isalnum(at[length])) {
            g_string_append(g_string_append_len(out, at, 3), " errors");
            at += length - 1;
        } else {
            g_string_append_c(out, *at);
        }
    }
    return g_string_free(out, FALSE);
}

Phrase *phrase_new(const char *text, bool is_step) {
    Phrase *self = g_new0(Phrase, 1);
    self->text = g_strstrip(g_utf8_make_valid(text, -1));
    self->body = is_step ? after_prefix(self->text) : self->text;
    self->plain = is_step ? as_words(self->text, self->body) : with_statuses_spelled(self->text);
    self->other_script = is_other_script(self->body);
    self->verbs = verb_kinds(self->body, 1);
    self->object = is_step || self->verbs ? object_of(self->plain + (self->body - self->text)) : 0;
    self->spelling = term_of_spelling(self->body);
    self->is_step = is_step;
    self->is_question = is_question(self->body);
    self->intent[INTENT_TOOL] = 1;
    self->mentions = g_array_new(FALSE, FALSE, sizeof(Mention));
    g_array_set_clear_func(self->mentions, mention_clear);
    self->boundaries = g_array_new(FALSE, FALSE, sizeof(Boundary));
    self->terms = terms_of(is_step ? self->text : self->plain);
    self->word_count = MIN(self->terms->len, MAX_TERMS);
    terms_add_joined(g_array_set_size(self->terms, self->word_count), self->text, true);
    g_array_set_size(self->terms, MIN(self->terms->len, self->word_count + MAX_MENTIONS));
    g_autofree char *prefix = g_strndup(self->text, self->body - self->text);
    self->prefix = words_joined(prefix);
    add_mentions(self, prefix, strlen(prefix), (Mention){.in_prefix = true});
    return self;
}

void phrase_free(Phrase *self) {
    g_free(self->text);
    g_free(self->prefix);
    g_free(self->plain);
    g_array_unref(self->terms);
    g_array_unref(self->mentions);
    g_array_unref(self->boundaries);
    g_free(self->unit);
    g_free((void *)self->vector.values);
    token_codes_clear(&self->codes);
    g_free(self);
}

/* Whether the word is a piece of an id, a path or an address, such as "acme-prod" or "acme/web". */
static bool is_piece(const char *text, size_t start, size_t end) {
    const char *after = text + end;
    bool ends_a_brand =
        g_str_has_prefix(after, ".io") || g_str_has_prefix(after, ".com") || g_str_has_prefix(after, ".ai");
    return (start && strchr("-_/@.#=", text[start - 1])) ||
           (*after && strchr("-_/@.=", *after) && g_ascii_isalnum(after[1]) && !ends_a_brand);
}

static void tag_brands(Phrase *self, const Head *head, Sequence sequence, const float *states) {
    for (size_t first = 1, end = 1; first + 1 < sequence.length; first = end) {
        float sum = 0;
        do {
            float logit = 0;
            head_apply(head, states + end * head->width, &logit);
            sum += logit;
        } while (sequence.tokens[++end].kind == TOKEN_CONTINUED);
        float brand = sigmoid(sum / (float)(end - first));
        size_t start = sequence.tokens[first].start;
        size_t stop = sequence.tokens[end - 1].end;
        /* The tagger misses names that are ordinary words. A capital within a sentence still shows one. */
        bool capital =
            start > 1 && g_ascii_isupper(self->plain[start]) && g_ascii_islower(self->plain[start - 2]);
        if ((capital || brand > FAINT_BRAND) &&
            (self->text + start < self->body || !is_piece(self->plain, start, stop)))
            add_mentions(self, self->plain + start, stop - start,
                         (Mention){.brand = brand, .capital = capital});
    }
}

/* The tagger may spread one boundary over neighbouring words, so each peak takes its neighbours' share. */
static void tag_boundaries(Phrase *self, const Head *head, Sequence sequence, const float *states) {
    float tags[MAX_CODED_TOKENS][TAG_COUNT] = {{0}};
    float odds[MAX_CODED_TOKENS + 1] = {0};
    for (size_t i = 1 + MIN_PART_TOKENS; i + MIN_PART_TOKENS < sequence.length; i++) {
        head_apply(head, states + i * head->width, tags[i]);
        softmax(tags[i], TAG_COUNT);
        odds[i] = sequence.tokens[i].kind == TOKEN_CONTINUED ? 0 : 1 - tags[i][TAG_NONE];
    }
    for (size_t i = 1 + MIN_PART_TOKENS; i + MIN_PART_TOKENS < sequence.length; i++) {
        float around = 0;
        bool peak = true;
        for (size_t near = i - 2; near <= i + 2; near++) {
            around += odds[near];
            peak &= odds[near] <= odds[i];
        }
        if (!peak || around < BOUNDARY_ODDS || sequence.tokens[i].start <= (size_t)(self->body - self->text))
            continue;
        Boundary boundary = {sequence.tokens[i].start, tags[i][TAG_EARLIER] > tags[i][TAG_NEXT]};
        g_array_append_val(self->boundaries, boundary);
        i += MIN_PART_TOKENS;
    }
}

/* Whether the word that starts here is an id, an address or a name such as "MongoDB". */
static bool is_value(const char *word) {
    for (const char *at = word + 1; *at && *at != ' '; at++)
        if (g_ascii_isdigit(*at) || g_ascii_isupper(*at) || (strchr("_/@.:", *at) && g_ascii_isalnum(at[1])))
            return true;
    return false;
}

/* The vocabulary spells other languages in many pieces. So it does with jargon, so two words are too few to
 * tell, and values do not count. */
static bool is_foreign(const char *text, Sequence sequence) {
    size_t words = 0;
    size_t strange = 0;
    for (size_t i = 1; i + 1 < sequence.length; i++) {
        const Token *token = &sequence.tokens[i];
        gunichar first = g_utf8_get_char(text + token->start);
        if (token->kind == TOKEN_CONTINUED || !g_unichar_isalpha(first) ||
            (token->start && text[token->start - 1] != ' ') || is_value(text + token->start))
            continue;
        words++;
        strange += first > 127 || sequence.tokens[i + 1].kind == TOKEN_CONTINUED;
    }
    return words >= 3 && strange >= 2 && strange * 5 >= words * 2;
}

static void read_states(Phrase *self, const Network *network, Sequence sequence, const float *states) {
    size_t width = network_width(network);
    self->width = width;
    self->unit = g_new(float, width);
    states_mean(states, sequence.length, width, self->unit);
    self->codes = token_codes_new(network, "query_focus", states, sequence.length);
    self->foreign = self->other_script || is_foreign(self->plain, sequence);
    if (self->codes.count) {
        Head brand = head_of(network, "brand");
        Head boundary = head_of(network, "boundary");
        Head intent = head_of(network, "intent");
        tag_brands(self, &brand, sequence, states);
        tag_boundaries(self, &boundary, sequence, states);
        if (!self->foreign) { /* the head cannot be trusted with another language */
            head_apply(&intent, self->unit, self->intent);
            softmax(self->intent, INTENT_COUNT);
        }
    }
    int8_t *values = g_malloc(dense_padded(width));
    self->vector = (Vector){values, dense_padded(width), dense_quantize(self->unit, width, values)};
    for (size_t i = 0; i < width; i++)
        self->unit[i] = (float)values[i] * self->vector.step;
}

bool phrases_read(const ModelSet *models, Phrase *const *phrases, size_t count, GError **error) {
    g_autoptr(Batch) batch = batch_new(models->tokenizer);
    for (size_t i = 0; i < count; i++)
        batch_add(batch, phrases[i]->plain, phrases[i]->is_step ? MAX_STEP_TOKENS : MAX_CODED_TOKENS);
    g_autofree float *states = network_run(models->retrieval, batch, PRIORITY_SEARCH, error);
    for (size_t i = 0; states && i < count; i++) {
        Sequence sequence = batch_sequence(batch, i);
        size_t offset = sequence.offset * network_width(models->retrieval);
        read_states(phrases[i], models->retrieval, sequence, states + offset);
    }
    return states != NULL;
}

/* A part ends with whatever joined it to the next. */
static char *without_joiner(const char *start, size_t length) {
    char *part = g_strndup(start, length);
    for (size_t before = 0; before != length;) {
        before = length;
        while (length && strchr(" \t\r\n,;.", part[length - 1]))
            part[--length] = '\0';
        char *last = strrchr(part, ' ');
        if (last && g_strv_contains(NAMES("and", "then", "also", "Also", "Then", "but"), last + 1))
            part[length = last - part] = '\0';
    }
    return part;
}

/* "Read and edit a file" is "read a file" and "edit a file". NULL for any other form. */
static GStrv split_at_verbs(const Phrase *self) {
    int prefix_length = (int)(self->body - self->text);
    const char *list = self->plain + prefix_length, *and = strstr(list, " and ");
    const char *object = and? strchr(and+strlen(" and "), ' ') : NULL;
    if (!object || object - list > MAX_VERB_LIST_BYTES)
        return NULL;
    g_autofree char *head = g_strndup(list, object - list);
    g_auto(GStrv) verbs = g_strsplit_set(head, " ,", -1);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    for (char **verb = verbs; *verb; verb++) {
        if (verb_kinds(*verb, 1))
            g_ptr_array_add(parts, g_strdup_printf("%.*s%s%s", prefix_length, self->text, *verb, object));
        else if (**verb && !g_str_equal(*verb, "and"))
            return NULL;
    }
    return parts->len > 1 ? list_finish(g_steal_pointer(&parts)) : NULL;
}

GStrv phrase_split(const Phrase *self) {
    if (!self->boundaries->len)
        return self->is_step ? split_at_verbs(self) : NULL;
    GPtrArray *parts = g_ptr_array_new();
    int prefix_length = (int)(self->body - self->text);
    Boundary start = {(size_t)prefix_length, false};
    int place = -1;
    for (guint i = 0; i <= self->boundaries->len; i++) {
        Boundary end = i < self->boundaries->len ? g_array_index(self->boundaries, Boundary, i)
                                                 : (Boundary){strlen(self->plain), false};
        place += !start.earlier;
        g_autofree char *part = without_joiner(self->plain + start.at, end.at - start.at);
        g_ptr_array_insert(parts, place, g_strdup_printf("%.*s%s", prefix_length, self->text, part));
        start = end;
    }
    g_ptr_array_add(parts, NULL);
    return (GStrv)g_ptr_array_free(parts, FALSE);
}
