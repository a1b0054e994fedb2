#include "router/features.h"

#include "catalog/verbs.h"

#include <math.h>
#include <string.h>

#define OBSCURE_PRODUCT 0.4F
#define SAID_ID 0.5F /* an id may be an ordinary word, as "files" is */

const char *feature_name(Feature feature) {
    static const char *const names[FEATURE_COUNT] = {
        [FEATURE_COSINE] = "cosine",
        [FEATURE_NAME_ALIGNMENT] = "name_alignment",
        [FEATURE_ALIGNMENT] = "alignment",
        [FEATURE_BM25] = "bm25",
        [FEATURE_WORDS_COVERED] = "words_covered",
        [FEATURE_NAME_COVERED] = "name_covered",
        [FEATURE_VERB_COVERED] = "verb_covered",
        [FEATURE_VERB_IS_OTHER] = "verb_is_other",
        [FEATURE_VERB_IS_UNKNOWN] = "verb_is_unknown",
        [FEATURE_OBJECT_COVERED] = "object_covered",
        [FEATURE_OBJECT_IS_OTHER] = "object_is_other",
        [FEATURE_WORDS_UNKNOWN_TO_SERVER] = "words_unknown_to_server",
        [FEATURE_NAMES_SERVER] = "names_server",
        [FEATURE_NAMES_OTHER] = "names_other",
        [FEATURE_PREFIX_IN_TOOL] = "prefix_in_tool",
        [FEATURE_ASKS_STRANGER] = "asks_stranger",
        [FEATURE_REQUEST_COSINE] = "request_cosine",
        [FEATURE_REQUEST_ALIGNMENT] = "request_alignment",
        [FEATURE_SERVER_COSINE] = "server_cosine",
        [FEATURE_REQUEST_NAMES_SERVER] = "request_names_server",
        [FEATURE_REQUEST_NAMES_OTHER] = "request_names_other",
        [FEATURE_REQUEST_STRANGER] = "request_stranger",
        [FEATURE_CHAT] = "chat",
        [FEATURE_VAGUE] = "vague",
        [FEATURE_IS_STEP] = "is_step",
        [FEATURE_ONE_OF_SEVERAL] = "one_of_several",
        [FEATURE_PHRASE_LENGTH] = "phrase_length",
        [FEATURE_HAS_COMMON_VERB] = "has_common_verb",
        [FEATURE_ASKS_TO_READ] = "asks_to_read",
        [FEATURE_ONLY_READS] = "only_reads",
        [FEATURE_SERVER_SIZE] = "server_size",
        [FEATURE_FIT] = "fit",
        [FEATURE_LEAD] = "lead",
    };
    return names[feature];
}

static float largest(const float *values, size_t count) {
    float best = 0;
    for (size_t i = 0; i < count; i++)
        best = MAX(best, values[i]);
    return best;
}

static float brand_in(const Phrase *phrase, const char *word) {
    for (guint i = 0; i < phrase->mentions->len; i++)
        if (g_str_equal(g_array_index(phrase->mentions, Mention, i).word, word))
            return g_array_index(phrase->mentions, Mention, i).brand;
    return 0;
}

static float fame(const Mention *mention) {
    return mention->well_known ? 1 : OBSCURE_PRODUCT;
}

/* A host often guesses at a product that the user never named. That is no reason to refuse, as the user's own
 * word is. */
static void measure_strangers(const Search *search, Candidate *candidate) {
    float *f = candidate->features;
    float prefix_words = 0;
    bool own_prefix =
        *search->phrase->prefix && text_spells(candidate->server->aliases, search->phrase->prefix);
    for (guint i = 0; i < search->phrase->mentions->len; i++) {
        const Mention *mention = &g_array_index(search->phrase->mentions, Mention, i);
        prefix_words += mention->in_prefix;
        f[FEATURE_PREFIX_IN_TOOL] +=
            mention->in_prefix && (own_prefix || candidate_use(candidate, mention->term));
        if ((mention->in_prefix && own_prefix) || server_knows(candidate->server, mention))
            continue;
        float brand = MAX(mention->brand, brand_in(search->request, mention->word));
        if (text_spells(search->request->text, mention->word))
            f[FEATURE_ASKS_STRANGER] = MAX(f[FEATURE_ASKS_STRANGER], fame(mention) * brand);
    }
    f[FEATURE_PREFIX_IN_TOOL] /= MAX(prefix_words, 1);
    for (guint i = 0; i < search->request->mentions->len; i++) {
        const Mention *mention = &g_array_index(search->request->mentions, Mention, i);
        if (!server_knows(candidate->server, mention))
            f[FEATURE_REQUEST_STRANGER] = MAX(f[FEATURE_REQUEST_STRANGER], fame(mention) * mention->brand);
    }
}

/* `strongest` and `request_strongest` are the highest namings of any server. */
static void measure_naming(const Search *search, float strongest, float request_strongest,
                           Candidate *candidate) {
    float *f = candidate->features;
    g_autofree char *id = words_joined(candidate->server->spec->id);
    float said = text_spells(search->request->text, id) ? SAID_ID : 0;
    f[FEATURE_NAMES_SERVER] = search->namings[candidate->server_place];
    f[FEATURE_NAMES_OTHER] = strongest - f[FEATURE_NAMES_SERVER];
    f[FEATURE_REQUEST_NAMES_SERVER] = MAX(search->request_namings[candidate->server_place], said);
    f[FEATURE_REQUEST_NAMES_OTHER] = MAX(request_strongest - f[FEATURE_REQUEST_NAMES_SERVER], 0);
}

static bool is_in_a_name(Postings uses) {
    for (size_t i = 0; i < uses.count; i++)
        if (uses.items[i].field == FIELD_NAME)
            return true;
    return false;
}

static void measure_words(const Search *search, const GArray *prefix, const IndexEntry *entry,
                          Candidate *candidate) {
    const Phrase *phrase = search->phrase;
    float *f = candidate->features;
    float total = 0;
    for (guint t = 0; t < phrase->terms->len; t++) {
        Postings uses = index_postings(candidate_index(candidate), g_array_index(phrase->terms, Term, t));
        const Posting *use = postings_of_tool(uses, candidate_place(candidate));
        float rarity = search->rarity[t];
        if (use && phrase->other_script && term_is_ascii(use->term))
            use = NULL; /* a product's name in a foreign sentence does not say what to do */
        f[FEATURE_BM25] += use ? rarity * use->weight : 0;
        f[FEATURE_NAME_COVERED] += use && use->field == FIELD_NAME ? 1 / (float)entry->name_terms : 0;
        if (t < prefix->len || t >= phrase->word_count)
            continue;
        bool in_name = use && (use->field == FIELD_NAME || use->field == FIELD_OPERATIONS);
        if (total == 0) {
            f[FEATURE_VERB_COVERED] = in_name || (phrase->verbs & entry->verbs) || (use && !phrase->verbs);
            f[FEATURE_VERB_IS_OTHER] = phrase->verbs && entry->verbs && !f[FEATURE_VERB_COVERED];
            f[FEATURE_VERB_IS_UNKNOWN] = phrase->is_step && !phrase->verbs && !uses.count;
        }
        if (g_array_index(phrase->terms, Term, t) == phrase->object) {
            f[FEATURE_OBJECT_COVERED] = use ? 1 : -1;
            f[FEATURE_OBJECT_IS_OTHER] = !in_name && is_in_a_name(uses);
        }
        total += rarity;
        f[FEATURE_WORDS_COVERED] += use ? rarity * MIN(use->weight * 1.5F, 1) : 0;
        f[FEATURE_WORDS_UNKNOWN_TO_SERVER] += uses.count ? 0 : rarity;
    }
    f[FEATURE_BM25] = log1pf(f[FEATURE_BM25] / 4);
    f[FEATURE_WORDS_COVERED] /= MAX(total, 0.01F);
    f[FEATURE_WORDS_UNKNOWN_TO_SERVER] /= MAX(total, 0.01F);
}

typedef struct {
    float cosine;
    float alignment; /* a tenth of the logit that training/encoder.py calls the fit */
} Match;

static Match match_of(const Head *fit, const Phrase *phrase, const Passage *passage) {
    Match match = {.cosine = vector_cosine(phrase->vector, passage->vector)};
    if (!fit->weight)
        return match;
    Gaps gaps = token_codes_align(&phrase->codes, &passage->codes);
    float inputs[1 + 2 * FOCI] = {match.cosine};
    memcpy(inputs + 1, gaps.query, sizeof gaps.query);
    memcpy(inputs + 1 + FOCI, gaps.tool, sizeof gaps.tool);
    head_apply(fit, inputs, &match.alignment);
    return match;
}

static Match better(Match a, Match b) {
    Match best = a.alignment >= b.alignment ? a : b;
    best.cosine = MAX(a.cosine, b.cosine);
    return best;
}

/* A tool that does several jobs is as good as the best of them, which stands in for its name and its
 * description alike. */
static void measure_meaning(const Search *search, const Head *fit, const Embedding *tool,
                            Candidate *candidate) {
    float *f = candidate->features;
    const Phrase *phrase = search->phrase;
    Match name = match_of(fit, phrase, &tool->passages[VIEW_NAME]);
    Match whole = match_of(fit, phrase, &tool->passages[VIEW_DESCRIPTION]);
    for (size_t i = VIEW_COUNT; i < tool->count; i++) {
        Match operation = match_of(fit, phrase, &tool->passages[i]);
        name = better(name, operation);
        whole = better(whole, operation);
    }
    /* A request that the encoder cannot read would only be noise beside its English steps. */
    Match request = search->request == phrase || search->request->other_script
                        ? whole
                        : match_of(fit, search->request, &tool->passages[VIEW_DESCRIPTION]);
    f[FEATURE_NAME_ALIGNMENT] = name.alignment;
    f[FEATURE_COSINE] = fit->weight ? whole.cosine : MAX(whole.cosine, name.cosine);
    f[FEATURE_ALIGNMENT] = whole.alignment;
    f[FEATURE_REQUEST_COSINE] = request.cosine;
    f[FEATURE_REQUEST_ALIGNMENT] = request.alignment;
    f[FEATURE_SERVER_COSINE] =
        vector_cosine(search->request->vector, index_centre(candidate_index(candidate)));
}

/* Spelling a tool's name settles the action, but not the service, nor that a deprecated tool is wanted. With
 * no prefix, one word ("search") settles nothing. */
static bool is_spelled(const Search *search, const IndexEntry *entry, const Candidate *candidate) {
    const float *f = candidate->features;
    if (entry->deprecated || !candidate_use(candidate, search->phrase->spelling))
        return false;
    if (*search->phrase->prefix)
        return f[FEATURE_NAMES_SERVER] == 1;
    return entry->name_terms > 1 && MAX(f[FEATURE_REQUEST_NAMES_OTHER], f[FEATURE_REQUEST_STRANGER]) < 0.5F;
}

/* Log odds, scaled to about ±1. A probability would hide how 0.1 differs from 0.001. */
static float suspicion(float probability) {
    return logf((probability + 0.005F) / (1.005F - probability)) / 5;
}

/* The host knows the conversation, so a step that is plain, or names a server, makes up for "do it". */
static float vagueness(const Search *search, float strongest) {
    float vague = search->request->intent[INTENT_VAGUE];
    return search->phrase->is_step ? MIN(vague, search->phrase->intent[INTENT_VAGUE]) * (1 - strongest)
                                   : vague;
}

void features_measure(Search *search, const Scope *scope, const ModelSet *models) {
    Head fit = models ? head_of(models->retrieval, "fit") : (Head){0};
    float strongest = largest(search->namings, scope->count);
    float request_strongest = largest(search->request_namings, scope->count);
    search->vague = vagueness(search, strongest);
    /* Terms are in order of first use, so the prefix's come first among the phrase's. */
    g_autofree char *prefix_text =
        g_strndup(search->phrase->text, search->phrase->body - search->phrase->text);
    g_autoptr(GArray) prefix = terms_of(prefix_text);
    for (guint i = 0; i < search->candidates->len; i++) {
        Candidate *candidate = search_candidate(search, i);
        const IndexEntry *entry = index_entry(candidate_index(candidate), candidate_place(candidate));
        float *f = candidate->features;
        measure_words(search, prefix, entry, candidate);
        measure_naming(search, strongest, request_strongest, candidate);
        measure_strangers(search, candidate);
        if (candidate->dense)
            measure_meaning(search, &fit, &entry->embedding, candidate);
        f[FEATURE_CHAT] = suspicion(search->request->intent[INTENT_CHAT]);
        f[FEATURE_VAGUE] = suspicion(search->vague);
        f[FEATURE_HAS_COMMON_VERB] = search->phrase->verbs != 0;
        f[FEATURE_ASKS_TO_READ] = search->phrase->verbs == VERB_READ || search->phrase->is_question;
        f[FEATURE_ONLY_READS] = entry->verbs == VERB_READ;
        f[FEATURE_SERVER_SIZE] = logf((float)MIN(candidate->server->listing->count, 100));
        f[FEATURE_IS_STEP] = search->phrase->is_step;
        f[FEATURE_ONE_OF_SEVERAL] = search->one_of_several;
        f[FEATURE_PHRASE_LENGTH] = log1pf((float)MIN(search->phrase->word_count, 20));
        /* The name of one service's tool is no reason to offer it where another service is asked for. */
        candidate->named &=
            f[FEATURE_NAMES_OTHER] < 1 &&
            !(*search->phrase->prefix && f[FEATURE_NAMES_SERVER] < 1 && f[FEATURE_ASKS_STRANGER] > 0.5F);
        candidate->named |= is_spelled(search, entry, candidate);
    }
}
