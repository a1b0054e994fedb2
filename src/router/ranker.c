#include "router/ranker.h"

#include "base/embedded.h"
#include "base/text.h"
#include "router/features.h"

#include <math.h>

#define NAMED_BONUS 5.0F
#define MAX_LEAD 4.0F /* as in training/ranker.py */
#define DEPRECATED_SHIFT 3.0F

/* A hidden unit. */
typedef struct {
    float weights[FEATURE_COUNT];
    float bias, output;
} Unit;

typedef struct {
    Unit direct;   /* the linear part */
    GArray *units; /* of Unit */
} Scorer;

struct Ranker {
    Scorer fit, odds;
};

static Unit read_unit(Span row) {
    float values[FEATURE_COUNT + 2] = {0};
    size_t count = 0;
    for (SpanIter it = span_iter(row); count < G_N_ELEMENTS(values) && span_next(&it);)
        values[count++] = (float)span_number(it.value, 0);
    Unit unit = {.bias = values[FEATURE_COUNT], .output = values[FEATURE_COUNT + 1]};
    memcpy(unit.weights, values, sizeof unit.weights);
    return unit;
}

static Scorer read_scorer(Span rows) {
    Scorer self = {read_unit(span_get(rows, "direct")), g_array_new(FALSE, FALSE, sizeof(Unit))};
    for (SpanIter it = span_iter(span_get(rows, "units")); span_next(&it);) {
        Unit unit = read_unit(it.value);
        g_array_append_val(self.units, unit);
    }
    return self;
}

Ranker *ranker_new(void) {
    size_t size = 0;
    const char *text = embedded_file("/models/ranker.json", &size);
    Span file = {0};
    bool parsed = text && span_parse(text, size, &file, NULL);
    g_assert(parsed);
    SpanIter name = span_iter(span_get(file, "features"));
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++) {
        bool trained_on_these = span_next(&name) && span_is_string(name.value, feature_name(feature));
        g_assert(trained_on_these);
    }
    Ranker *self = g_new(Ranker, 1);
    *self = (Ranker){read_scorer(span_get(file, "fit")), read_scorer(span_get(file, "odds"))};
    return self;
}

void ranker_free(Ranker *self) {
    g_array_unref(self->fit.units);
    g_array_unref(self->odds.units);
    g_free(self);
}

static float unit_input(const Unit *unit, const float *features) {
    float sum = unit->bias;
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        sum += unit->weights[feature] * features[feature];
    return sum;
}

static float score(const Scorer *self, const float *features) {
    float fit = unit_input(&self->direct, features);
    for (guint i = 0; i < self->units->len; i++) {
        const Unit *unit = &g_array_index(self->units, Unit, i);
        float input = unit_input(unit, features);
        fit += unit->output * MAX(input, 0);
    }
    return fit;
}

/* Once a step's prefix has settled the service, all that is left to ask is whether the action matches. The
 * alignment, a tenth of a logit, is trained on just that and on far more data, so it then has an equal say.
 */
static float trained_odds(const Ranker *self, const float *f) {
    float share = f[FEATURE_PREFIX_IS_SERVER] / 2;
    return (1 - share) * score(&self->odds, f) + share * 10 * f[FEATURE_ALIGNMENT];
}

/* With a user's own encoder, which has no heads: a floor under the cosine. */
static float untrained_fit(const float *f) {
    float cosine = 0.8F * MAX(f[FEATURE_COSINE], f[FEATURE_NAME_COSINE]) + 0.2F * f[FEATURE_REQUEST_COSINE];
    float floor = f[FEATURE_IS_STEP] > 0 ? 0.5F : 0.35F;
    return 25 * (cosine + 0.07F * f[FEATURE_BM25] - floor) - 6 * f[FEATURE_PREFIX_IS_OTHER];
}

/* With no encoder at all. */
static float sparse_fit(const float *f) {
    return 4 * f[FEATURE_BM25] + 3 * f[FEATURE_WORDS_COVERED] + 2 * f[FEATURE_NAME_COVERED] -
           6 * f[FEATURE_PREFIX_IS_OTHER] - 4;
}

static bool wants_the_old_way(const Phrase *phrase) {
    g_auto(GStrv) words = words_split(phrase->text);
    const char *const *ways = NAMES("way", "tool", "api", "endpoint", "method", "version", "style", "one");
    for (char **word = words; *word; word++)
        if (g_strv_contains(NAMES("deprecated", "legacy", "obsolete"), *word) ||
            (g_strv_contains(NAMES("old", "older"), *word) && word[1] && g_strv_contains(ways, word[1])))
            return true;
    return false;
}

static bool is_deprecated(const Candidate *candidate) {
    return index_entry(candidate_index(candidate), candidate_place(candidate))->deprecated;
}

/* A deprecated tool falls just behind its successor, or passes it if the old way is wanted. With no successor
 * in sight it is as good as any. */
static void weigh_age(const Search *search, Candidate *old) {
    float successor = -INFINITY;
    for (guint i = 0; i < search->candidates->len; i++) {
        const Candidate *other = search_candidate(search, i);
        if (other->server == old->server && !is_deprecated(other))
            successor = MAX(successor, other->fit);
    }
    if (wants_the_old_way(search->phrase) || wants_the_old_way(search->request))
        old->fit += DEPRECATED_SHIFT;
    else if (successor > 0 || successor > old->fit - DEPRECATED_SHIFT)
        old->fit = MIN(old->fit, successor) - DEPRECATED_SHIFT;
}

static float lead(const Search *search, const Candidate *candidate) {
    float least = MAX_LEAD;
    for (guint i = 0; i < search->candidates->len; i++) {
        const Candidate *other = search_candidate(search, i);
        if (other != candidate && other->server == candidate->server && !is_deprecated(other))
            least = MIN(least, candidate->fit - other->fit);
    }
    return MAX(least, 0);
}

static float with_evidence(const Candidate *candidate, float log_odds) {
    /* The name of one service's tool is no reason to offer it where another service is asked for. */
    if (candidate->named && candidate->features[FEATURE_PREFIX_IS_OTHER] < 1)
        log_odds = MAX(log_odds, log_odds / 8) + NAMED_BONUS;
    return log_odds;
}

void ranker_sort(const Ranker *self, Search *search) {
    Candidate *first = search->candidates->len ? search_candidate(search, 0) : NULL;
    Candidate *end = first ? first + search->candidates->len : NULL;
    bool trained = search->phrase->codes.count > 0;
    for (Candidate *c = first; c != end; c++)
        c->fit = !c->dense ? sparse_fit(c->features)
                 : trained ? score(&self->fit, c->features)
                           : untrained_fit(c->features);
    for (Candidate *c = first; c != end; c++) {
        c->features[FEATURE_FIT] = c->fit;
        c->features[FEATURE_LEAD] = lead(search, c);
        c->odds = with_evidence(c, c->dense && trained ? trained_odds(self, c->features) : c->fit);
    }
    for (Candidate *c = first; c != end; c++)
        c->fit = with_evidence(c, c->fit);
    for (Candidate *c = first; c != end; c++)
        if (is_deprecated(c) && !c->named)
            weigh_age(search, c);
    search_sort(search);
}
