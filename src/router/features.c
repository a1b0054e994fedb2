#include "router/features.h"

#include <math.h>
#include <string.h>

enum { SHORTEST_STEM = 5 }; /* "postgres" stands for "postgresql", but "git" does not for "github" */
#define SURE_BRAND 0.5F

const char *feature_name(Feature feature) {
    static const char *const names[FEATURE_COUNT] = {
        [FEATURE_NAME_COSINE] = "name_cosine",
        [FEATURE_COSINE] = "cosine",
        [FEATURE_PARAMETER_COSINE] = "parameter_cosine",
        [FEATURE_ALIGNMENT] = "alignment",
        [FEATURE_QUERY_GAP] = "query_gap",
        [FEATURE_TOOL_GAP] = "tool_gap",
        [FEATURE_BM25] = "bm25",
        [FEATURE_WORDS_COVERED] = "words_covered",
        [FEATURE_WORDS_IN_NAME] = "words_in_name",
        [FEATURE_NAME_COVERED] = "name_covered",
        [FEATURE_VERB_IN_NAME] = "verb_in_name",
        [FEATURE_WORDS_UNKNOWN_TO_SERVER] = "words_unknown_to_server",
        [FEATURE_PREFIX_IS_SERVER] = "prefix_is_server",
        [FEATURE_PREFIX_IS_OTHER] = "prefix_is_other",
        [FEATURE_BRAND_IS_SERVER] = "brand_is_server",
        [FEATURE_BRAND_IS_OTHER] = "brand_is_other",
        [FEATURE_BRAND_NOT_IN_TOOL] = "brand_not_in_tool",
        [FEATURE_BRAND_NOT_IN_SERVER] = "brand_not_in_server",
        [FEATURE_REQUEST_COSINE] = "request_cosine",
        [FEATURE_REQUEST_ALIGNMENT] = "request_alignment",
        [FEATURE_SERVER_COSINE] = "server_cosine",
        [FEATURE_REQUEST_BRAND_IS_SERVER] = "request_brand_is_server",
        [FEATURE_REQUEST_BRAND_NOT_IN_SERVER] = "request_brand_not_in_server",
        [FEATURE_CHAT] = "chat",
        [FEATURE_VAGUE] = "vague",
        [FEATURE_IS_STEP] = "is_step",
        [FEATURE_ONE_OF_SEVERAL] = "one_of_several",
        [FEATURE_SPLIT_DOUBT] = "split_doubt",
        [FEATURE_PHRASE_LENGTH] = "phrase_length",
        [FEATURE_TOOL_BRANDED] = "tool_branded",
        [FEATURE_TOOL_PARAMETERS] = "tool_parameters",
        [FEATURE_TOOL_LENGTH] = "tool_length",
        [FEATURE_FIT] = "fit",
        [FEATURE_LEAD] = "lead",
    };
    return names[feature];
}

static bool is_word_edge(const char *id, const char *at) {
    return at == id || !g_ascii_isalpha(at[0]) || !g_ascii_isalpha(at[-1]) ||
           (g_ascii_isupper(at[0]) && g_ascii_islower(at[-1]));
}

/* Works on the id itself, since a server that was never listed has no index. */
static bool id_has_word(const char *id, const char *word) {
    for (const char *at = id; *at; at++) {
        if (g_ascii_tolower(*at) != *word)
            continue;
        size_t same = 1;
        while (word[same] && g_ascii_tolower(at[same]) == word[same])
            same++;
        bool whole_of_id = is_word_edge(id, at) && is_word_edge(id, at + same);
        if (word[same] ? whole_of_id && same >= SHORTEST_STEM : whole_of_id || same >= SHORTEST_STEM)
            return true;
    }
    return false;
}

/* How far a phrase names one server. */
typedef struct {
    float prefix; /* the share of the prefix's words that are in its id */
    float brand;  /* the likeliest product name that is */
} Naming;

static Naming naming_of(const Phrase *phrase, const Server *server) {
    Naming naming = {0};
    float prefix_words = 0;
    for (guint i = 0; i < phrase->mentions->len; i++) {
        const Mention *mention = &g_array_index(phrase->mentions, Mention, i);
        prefix_words += mention->in_prefix;
        if (!id_has_word(server->spec->id, mention->word))
            continue;
        naming.prefix += mention->in_prefix;
        naming.brand = MAX(naming.brand, mention->brand);
    }
    naming.prefix /= MAX(prefix_words, 1);
    return naming;
}

bool phrase_names_server(const Phrase *phrase, const Server *server) {
    Naming naming = naming_of(phrase, server);
    return naming.prefix == 1 || naming.brand > SURE_BRAND || id_has_word(phrase->text, server->spec->id);
}

static Naming strongest_naming(const Phrase *phrase, const Scope *scope) {
    Naming best = {0};
    for (size_t s = 0; phrase->mentions->len && s < scope->count; s++) {
        Naming naming = naming_of(phrase, scope->servers[s]);
        best = (Naming){MAX(best.prefix, naming.prefix), MAX(best.brand, naming.brand)};
    }
    return best;
}

/* The likeliest product name in the phrase that the tool, or its whole server, never uses. */
static float stray_brand(const Phrase *phrase, const Candidate *candidate, bool whole_server) {
    float stray = 0;
    for (guint i = 0; i < phrase->mentions->len; i++) {
        const Mention *mention = &g_array_index(phrase->mentions, Mention, i);
        Postings uses = index_postings(candidate_index(candidate), mention->term);
        bool used =
            whole_server ? uses.count > 0 : postings_of_tool(uses, candidate_place(candidate)) != NULL;
        if (!used && !id_has_word(candidate->server->spec->id, mention->word))
            stray = MAX(stray, mention->brand);
    }
    return stray;
}

static void measure_service(const Search *search, Naming strongest, Candidate *candidate) {
    float *f = candidate->features;
    Naming own = naming_of(search->phrase, candidate->server);
    f[FEATURE_PREFIX_IS_SERVER] = own.prefix;
    f[FEATURE_PREFIX_IS_OTHER] = strongest.prefix == 1 ? 1 - own.prefix : 0;
    f[FEATURE_BRAND_IS_SERVER] = own.brand;
    f[FEATURE_BRAND_IS_OTHER] = strongest.brand - own.brand;
    f[FEATURE_BRAND_NOT_IN_TOOL] = stray_brand(search->phrase, candidate, false);
    f[FEATURE_BRAND_NOT_IN_SERVER] = stray_brand(search->phrase, candidate, true);
    f[FEATURE_REQUEST_BRAND_IS_SERVER] = naming_of(search->request, candidate->server).brand;
    f[FEATURE_REQUEST_BRAND_NOT_IN_SERVER] = stray_brand(search->request, candidate, true);
}

static bool is_prefix_term(const Phrase *phrase, Term term) {
    for (guint i = 0; i < phrase->mentions->len; i++)
        if (g_array_index(phrase->mentions, Mention, i).term == term)
            return g_array_index(phrase->mentions, Mention, i).in_prefix;
    return false;
}

static void measure_words(const Search *search, const IndexEntry *entry, Candidate *candidate) {
    const GArray *terms = search->phrase->terms;
    float *f = candidate->features;
    float total = 0;
    for (guint t = 0; t < terms->len; t++) {
        Term term = g_array_index(terms, Term, t);
        Postings uses = index_postings(candidate_index(candidate), term);
        const Posting *use = postings_of_tool(uses, candidate_place(candidate));
        bool in_name = use && use->field == FIELD_NAME;
        float rarity = search->rarity[t];
        f[FEATURE_BM25] += use ? rarity * use->weight : 0;
        f[FEATURE_NAME_COVERED] += in_name ? 1 / (float)entry->name_terms : 0;
        if (is_prefix_term(search->phrase, term))
            continue;
        if (total == 0)
            f[FEATURE_VERB_IN_NAME] = in_name;
        total += rarity;
        f[FEATURE_WORDS_COVERED] += use ? rarity * MIN(use->weight * 1.5F, 1) : 0;
        f[FEATURE_WORDS_IN_NAME] += in_name ? rarity : 0;
        f[FEATURE_WORDS_UNKNOWN_TO_SERVER] += uses.count ? 0 : rarity;
    }
    f[FEATURE_BM25] = log1pf(f[FEATURE_BM25] / 4);
    f[FEATURE_WORDS_COVERED] /= MAX(total, 0.01F);
    f[FEATURE_WORDS_IN_NAME] /= MAX(total, 0.01F);
    f[FEATURE_WORDS_UNKNOWN_TO_SERVER] /= MAX(total, 0.01F);
}

/* A tenth of the logit that training/encoder.py calls the fit. */
static float alignment(const Head *fit, float cosine, Gaps gaps) {
    float inputs[1 + 2 * FOCI] = {cosine};
    memcpy(inputs + 1, gaps.query, sizeof gaps.query);
    memcpy(inputs + 1 + FOCI, gaps.tool, sizeof gaps.tool);
    float logit = 0;
    head_apply(fit, inputs, &logit);
    return logit;
}

static void measure_meaning(const Search *search, const Head *fit, const IndexEntry *entry,
                            Candidate *candidate) {
    float *f = candidate->features;
    const Index *index = candidate_index(candidate);
    size_t place = candidate_place(candidate);
    Vector described = index_vector(index, place, VIEW_DESCRIPTION);
    Vector phrase = search->phrase->vector;
    f[FEATURE_NAME_COSINE] = vector_cosine(phrase, index_vector(index, place, VIEW_NAME));
    f[FEATURE_PARAMETER_COSINE] = vector_cosine(phrase, index_vector(index, place, VIEW_PARAMETERS));
    f[FEATURE_COSINE] = vector_cosine(phrase, described);
    f[FEATURE_REQUEST_COSINE] = vector_cosine(search->request->vector, described);
    f[FEATURE_SERVER_COSINE] = vector_cosine(search->request->vector, index_centre(index));
    if (!fit->weight)
        return;
    Gaps gaps = token_codes_align(&search->phrase->codes, &entry->codes);
    f[FEATURE_ALIGNMENT] = alignment(fit, f[FEATURE_COSINE], gaps);
    for (size_t i = 0; i < FOCI; i++) {
        f[FEATURE_QUERY_GAP] += gaps.query[i] / FOCI;
        f[FEATURE_TOOL_GAP] += gaps.tool[i] / FOCI;
    }
    if (search->request != search->phrase)
        gaps = token_codes_align(&search->request->codes, &entry->codes);
    f[FEATURE_REQUEST_ALIGNMENT] = alignment(fit, f[FEATURE_REQUEST_COSINE], gaps);
}

/* An intent's log odds, scaled to about ±1. A probability would hide how 0.1 differs from 0.001. The head
 * cannot be trusted with another language. */
static float suspicion(const Phrase *request, Intent intent) {
    float probability = request->foreign ? 0 : request->intent[intent];
    return logf((probability + 0.005F) / (1.005F - probability)) / 5;
}

void features_measure(Search *search, const Scope *scope, const ModelSet *models) {
    Head fit = models ? head_of(models->retrieval, "fit") : (Head){0};
    Naming strongest = strongest_naming(search->phrase, scope);
    for (guint i = 0; i < search->candidates->len; i++) {
        Candidate *candidate = search_candidate(search, i);
        const IndexEntry *entry = index_entry(candidate_index(candidate), candidate_place(candidate));
        float *f = candidate->features;
        measure_words(search, entry, candidate);
        measure_service(search, strongest, candidate);
        if (candidate->dense)
            measure_meaning(search, &fit, entry, candidate);
        f[FEATURE_CHAT] = suspicion(search->request, INTENT_CHAT);
        f[FEATURE_VAGUE] = suspicion(search->request, INTENT_VAGUE);
        f[FEATURE_IS_STEP] = search->phrase->is_step;
        f[FEATURE_ONE_OF_SEVERAL] = search->one_of_several;
        f[FEATURE_PHRASE_LENGTH] = log1pf((float)MIN(search->phrase->terms->len, 20));
        f[FEATURE_SPLIT_DOUBT] =
            search->one_of_several && !search->phrase->is_step ? search->request->split_doubt : 0;
        f[FEATURE_TOOL_LENGTH] = log1pf((float)entry->codes.count / 16);
        f[FEATURE_TOOL_BRANDED] = entry->branded;
        f[FEATURE_TOOL_PARAMETERS] = entry->parameters > 0;
    }
}
