/* source_scores.c: how surely each of a caller's sources answers a request, by its name, head and tools. */
#include "catalog/index.h"
#include "frontdoor/choice.h"
#include "frontdoor/scoring.h"

#include <math.h>
#include <string.h>

enum { MAX_RIVALS = 12 }; /* as in training. Hundreds of slight chances would add up to a large one. */
/* Of unseen sources, nearly all public ones pass this, and a third of the others. */
#define MAY_BE_PUBLIC 0.05F
#define SURELY_OUR_DATA 0.7F /* against the outside world */
#define SLIGHT 0.03F         /* a share below this says no more than none does */
enum { PART_GENERAL, PART_RESEARCH, PART_SOURCES };

/* What one source has to show for itself. */
typedef struct {
    const DataSource *source;
    SourceScore *score;
    EncodedText *head;            /* with its name */
    float centre[STATE_WIDTH];    /* of the tools that the caller may use; zero without any */
    bool *has_term;               /* for each of the request's, in the head or those tools */
    float head_words, tool_words; /* the rarity of the terms that its head shares, and its best tool */
} Evidence;

static void evidence_clear(void *data) {
    Evidence *self = data;
    g_clear_pointer(&self->head, encoded_text_unref);
    g_free(self->has_term);
}

static bool may_use(const Listing *listing, const Policy *policies, size_t tool) {
    return listing->tools[tool].status == TOOL_ADMITTED && !(policies && policies[tool].hidden);
}

static void read_tool_vectors(Evidence *self, const Policy *policies, Vector request) {
    const Listing *listing = self->source->listing;
    for (size_t i = 0; i < listing->count; i++) {
        if (!may_use(listing, policies, i))
            continue;
        Vector vector = index_vector(listing->index, i, VIEW_DESCRIPTION);
        float values[STATE_WIDTH];
        for (size_t at = 0; at < STATE_WIDTH; at++)
            values[at] = vector.values[at];
        state_add(self->centre, vector.step, values);
        float cosine = vector_cosine(vector, request);
        if (!self->score->tool || cosine > self->score->tool_cosine) {
            self->score->tool = &listing->tools[i];
            self->score->tool_cosine = cosine;
        }
    }
    state_direction(self->centre, NULL, self->centre);
}

static void read_tool_words(Evidence *self, const Policy *policies, const Scoring *s) {
    const Listing *listing = self->source->listing;
    g_autofree float *sums = g_new0(float, listing->count);
    for (guint t = 0; t < s->request->terms->len; t++) {
        Postings postings = index_postings(listing->index, g_array_index(s->request->terms, Term, t));
        for (size_t i = 0; i < postings.count; i++) {
            const Posting *posting = &postings.items[i];
            if (posting->field > FIELD_DESCRIPTION || !may_use(listing, policies, posting->tool))
                continue;
            self->has_term[t] = true;
            sums[posting->tool] += s->rarities[t];
            self->tool_words = fmaxf(self->tool_words, sums[posting->tool]);
        }
    }
}

static bool gather(Evidence *self, Scoring *s, Vector request) {
    const DataSource *source = self->source;
    g_autofree char *text = g_strjoin(": ", source->server, source->head, NULL);
    self->head = scoring_encode(s, text);
    if (!self->head)
        return false;
    self->has_term = g_new(bool, s->request->terms->len);
    for (guint t = 0; t < s->request->terms->len; t++) {
        self->has_term[t] = encoded_text_has(self->head, g_array_index(s->request->terms, Term, t));
        self->head_words += self->has_term[t] ? s->rarities[t] : 0;
    }
    const Listing *listing = source->listing;
    if (listing && listing->index && index_compares(listing->index, request)) {
        const Server *server = scope_server(s->scope, source->server);
        const Policy *policies = server && server->listing == listing ? server->policies : NULL;
        read_tool_vectors(self, policies, request);
        read_tool_words(self, policies, s);
    }
    float whole[STATE_WIDTH];
    memcpy(whole, self->centre, sizeof whole);
    state_add(whole, 1, self->head->vector);
    state_direction(whole, NULL, whole);
    self->score->public_chance =
        sigmoid(state_dot(whole, s->weights->public_weight) + *s->weights->public_bias);
    self->score->named = mentions_name(s->text, source->server);
    self->score->head_cosine = state_dot(s->request->vector, self->head->vector);
    /* What a bare name suggests is a guess. */
    self->score->has_evidence =
        self->score->named || source->head || self->score->tool || self->head_words > 0;
    return true;
}

/* Whether the operator keeps it for `research`, though `general` is on offer. */
static bool is_for_the_web(const Menu *menu, const DataSource *source) {
    return source->receiver == menu_offered(menu, "research") && menu_offered(menu, "general");
}

/* `shares` are of general, research and data. `users` counts the sources that have each of the terms. */
static float source_logit(const Scoring *s, const Evidence *self, const float *shares, const guint *users) {
    const SourceScore *score = self->score;
    float tools[STATE_WIDTH] = {0}, covered = 0, alone = 0;
    if (score->tool)
        state_direction(self->centre, door_weights_centre(s->weights, CENTRE_OF_DESCRIPTIONS), tools);
    for (guint t = 0; t < s->request->terms->len; t++) {
        covered += self->has_term[t] ? s->rarities[t] : 0;
        alone += self->has_term[t] && users[t] == 1 ? s->rarities[t] : 0;
    }
    float features[] = {
        self->head_words,
        self->tool_words,
        covered / s->wordiness,
        alone,
        state_dot(s->request->asked, self->head->said),
        memory_kinship(&s->weights->memory, s->recalled, self->head->said),
        encoded_text_align(s->request, &self->head, 1),
        score->tool_cosine,
        state_dot(s->request->asked, tools),
        memory_kinship(&s->weights->memory, s->recalled, tools),
        score->named,
        self->source->head != NULL,
        score->tool != NULL,
        state_dot(self->head->said, tools), /* low for a head that is only usage notes */
        logf(shares[0] + SLIGHT),
        logf(shares[1] + SLIGHT),
        logf(shares[2] + SLIGHT),
        score->public_chance,
    };
    G_STATIC_ASSERT(G_N_ELEMENTS(features) == SOURCE_FEATURES);
    float logit = scorer_logit(&s->weights->source, features, SOURCE_FEATURES);
    if (!is_for_the_web(s->menu, self->source) || shares[1] < shares[2])
        return logit;
    /* Then it serves questions about the outside world, however much its head says "our". */
    features[SOURCE_FEATURES - 1] = 1;
    return fmaxf(logit, scorer_logit(&s->weights->source, features, SOURCE_FEATURES));
}

static void find_logits(Scoring *s, Scores *scores, const float *shares, float *logits) {
    int8_t values[STATE_WIDTH];
    Vector request = {values, STATE_WIDTH, dense_quantize(s->request->vector, STATE_WIDTH, values)};
    g_autoptr(GArray) all = g_array_new(FALSE, TRUE, sizeof(Evidence));
    g_array_set_clear_func(all, evidence_clear);
    g_array_set_size(all, s->menu->reachable_count);
    g_autofree guint *users = g_new0(guint, s->request->terms->len);
    for (guint i = 0; i < all->len; i++) {
        Evidence *each = &g_array_index(all, Evidence, i);
        *each = (Evidence){.source = &s->menu->sources[i], .score = &scores->sources[i]};
        if (!gather(each, s, request))
            return;
        for (guint t = 0; t < s->request->terms->len; t++)
            users[t] += each->has_term[t];
    }
    for (guint i = 0; i < all->len; i++)
        logits[i] = source_logit(s, &g_array_index(all, Evidence, i), shares, users);
}

static int highest_first(const void *a, const void *b) {
    float left = *(const float *)a, right = *(const float *)b;
    return (left < right) - (left > right);
}

static void keep_rivals(float *logits, size_t count) {
    if (count <= MAX_RIVALS)
        return;
    g_autofree float *sorted = g_memdup2(logits, count * sizeof *logits);
    qsort(sorted, count, sizeof *sorted, highest_first);
    for (size_t i = 0; i < count; i++)
        logits[i] = logits[i] < sorted[MAX_RIVALS - 1] ? -INFINITY : logits[i];
}

/* A question about our own data goes to the web only for a source that stands out, and if it is surely about
 * ours, not for a public one. A source that has not been listed could be the one that answers, so until it
 * has, none does that may be public. */
static void keep_from_the_web(const Menu *menu, Scores *scores, float *needs) {
    const DataSource *outstanding = scores_outstanding(scores, menu);
    bool unlisted = false;
    for (size_t i = 0; i < menu->reachable_count; i++)
        unlisted |= !menu->sources[i].listing;
    const float *read = scores->reading.needs;
    bool surely_ours = read[NEED_DATA] > SURELY_OUR_DATA * (read[NEED_DATA] + read[NEED_RESEARCH]);
    float bar = unlisted ? MAY_BE_PUBLIC : surely_ours ? IS_PUBLIC : 1;
    for (size_t i = 0; i < menu->reachable_count; i++) {
        SourceScore *score = &scores->sources[i];
        bool doubtful = &menu->sources[i] != outstanding || (score->public_chance > bar && !score->named);
        if (doubtful && is_for_the_web(menu, &menu->sources[i])) {
            needs[NEED_GENERAL] += score->chance;
            score->chance = 0;
        }
    }
}

/* Nor do many slight chances keep a question about the outside world from the web: unless one stands out, it
 * gets back the `research` that the Reader gave it, of the `whole` that the sources competed for. */
static void keep_for_the_web(const Menu *menu, Scores *scores, float *needs, float research, float whole) {
    float web = needs[NEED_RESEARCH];
    for (size_t i = 0; i < menu->reachable_count; i++)
        web += is_for_the_web(menu, &menu->sources[i]) ? scores->sources[i].chance : 0;
    if (web >= research || scores_outstanding(scores, menu))
        return;
    float scale = (whole - research) / (whole - web);
    needs[NEED_RESEARCH] += research - web;
    needs[NEED_GENERAL] *= scale;
    for (size_t i = 0; i < menu->reachable_count; i++)
        scores->sources[i].chance *= is_for_the_web(menu, &menu->sources[i]) ? 1 : scale;
}

/* The sources compete only for the chance that the request needs no workspace, so a shared topic cannot take
 * a request from a preset that changes, reviews or runs code. Data that no source has is `general`'s. */
void score_sources(Scoring *s, Scores *scores, float needs[NEED_DATA]) {
    const Menu *menu = s->menu;
    const float *read = s->request->reading.needs;
    float general = MAX(read[NEED_GENERAL], 1e-9F), research = MAX(read[NEED_RESEARCH], 1e-9F),
          data = MAX(read[NEED_DATA], 1e-9F), whole = general + research + data;
    const float shares[] = {general / whole, research / whole, data / whole};

    g_autofree float *parts = g_new0(float, PART_SOURCES + menu->reachable_count);
    parts[PART_GENERAL] = logf((general + data) / whole);
    parts[PART_RESEARCH] = logf(research / whole);
    find_logits(s, scores, shares, parts + PART_SOURCES);
    keep_rivals(parts + PART_SOURCES, menu->reachable_count);
    softmax(parts, PART_SOURCES + menu->reachable_count);

    memcpy(needs, read, NEED_DATA * sizeof *needs);
    needs[NEED_GENERAL] = whole * parts[PART_GENERAL];
    needs[NEED_RESEARCH] = whole * parts[PART_RESEARCH];
    for (size_t i = 0; i < menu->reachable_count; i++) {
        bool beside_the_web = research > general + data && is_for_the_web(menu, &menu->sources[i]);
        scores->sources[i].bar = beside_the_web ? WEB_SOURCE_BAR : SOURCE_BAR;
        scores->sources[i].share = parts[PART_SOURCES + i];
        scores->sources[i].chance = whole * parts[PART_SOURCES + i];
    }
    if (data > research)
        keep_from_the_web(menu, scores, needs);
    else
        keep_for_the_web(menu, scores, needs, research, whole);
}
