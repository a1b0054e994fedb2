#include "router/ranker.h"

#include "base/embedded.h"
#include "base/text.h"
#include "router/features.h"

#include <math.h>

#define NAMED_LEAD 3.0F
#define TWIN_TIE 0.2F /* more than rounding moves a fit from one processor to the next */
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
    float step_bar, request_bar;
    Thresholds thresholds;
};

/* The feature of each of the file's columns. One that it lacks weighs nothing, so a new feature can be
 * measured before the weights are fitted to it. */
static GArray *read_columns(Span file) {
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(Feature));
    for (SpanIter name = span_iter(span_get(file, "features")); span_next(&name);) {
        Feature feature = 0;
        while (feature < FEATURE_COUNT && !span_is_string(name.value, feature_name(feature)))
            feature++;
        g_array_append_val(columns, feature);
    }
    return columns;
}

static Unit read_unit(Span row, const GArray *columns) {
    Unit unit = {0};
    SpanIter value = span_iter(row);
    for (guint i = 0; i < columns->len && span_next(&value); i++)
        if (g_array_index(columns, Feature, i) < FEATURE_COUNT)
            unit.weights[g_array_index(columns, Feature, i)] = (float)span_number(value.value, 0);
    unit.bias = span_next(&value) ? (float)span_number(value.value, 0) : 0;
    unit.output = span_next(&value) ? (float)span_number(value.value, 0) : 0;
    return unit;
}

static Scorer read_scorer(Span rows, const GArray *columns) {
    Scorer self = {read_unit(span_get(rows, "direct"), columns), g_array_new(FALSE, FALSE, sizeof(Unit))};
    for (SpanIter it = span_iter(span_get(rows, "units")); span_next(&it);) {
        Unit unit = read_unit(it.value, columns);
        g_array_append_val(self.units, unit);
    }
    return self;
}

static float threshold(Span file, const char *name) {
    return (float)span_number(span_get(span_get(file, "thresholds"), name), 0);
}

Ranker *ranker_new(void) {
    size_t size = 0;
    const char *text = embedded_file("/models/ranker.json", &size);
    Span file = {0};
    bool parsed = text && span_parse(text, size, &file, NULL);
    g_assert(parsed);
    g_autoptr(GArray) columns = read_columns(file);
    Ranker *self = g_new(Ranker, 1);
    *self = (Ranker){read_scorer(span_get(file, "fit"), columns),
                     read_scorer(span_get(file, "odds"), columns),
                     threshold(file, "step_bar"),
                     threshold(file, "request_bar"),
                     {threshold(file, "second_gap"), threshold(file, "runner_up_gap"),
                      threshold(file, "vague"), threshold(file, "sure"), threshold(file, "margin"),
                      threshold(file, "wide_bar"), threshold(file, "chat")}};
    return self;
}

const Thresholds *ranker_thresholds(const Ranker *self) {
    return &self->thresholds;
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

/* With a user's own encoder, which has no heads: a floor under the cosine. */
static float untrained_fit(const float *f) {
    float cosine = 0.8F * f[FEATURE_COSINE] + 0.2F * f[FEATURE_REQUEST_COSINE];
    float floor = f[FEATURE_IS_STEP] > 0 ? 0.5F : 0.35F;
    return 25 * (cosine + 0.07F * f[FEATURE_BM25] - floor) - 6 * f[FEATURE_NAMES_OTHER];
}

/* With no encoder at all. */
static float sparse_fit(const float *f) {
    return 4 * f[FEATURE_BM25] + 3 * f[FEATURE_WORDS_COVERED] + 2 * f[FEATURE_NAME_COVERED] -
           6 * f[FEATURE_NAMES_OTHER] - 4;
}

/* For a script that the encoder cannot read. Most of such a phrase's terms straddle two words and match
 * nothing, so a single rare one must do. */
static float other_script_fit(const float *f) {
    return 8 * f[FEATURE_BM25] + 3 * f[FEATURE_WORDS_COVERED] - 6 * f[FEATURE_NAMES_OTHER] - 5;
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

/* Tools that were asked for by name move together to the front, and past the bar. */
static void lift_named(const Search *search) {
    float best[2] = {-INFINITY, -INFINITY};
    for (guint i = 0; i < search->candidates->len; i++)
        best[search_candidate(search, i)->named] =
            MAX(best[search_candidate(search, i)->named], search_candidate(search, i)->fit);
    for (guint i = 0; i < search->candidates->len; i++) {
        Candidate *candidate = search_candidate(search, i);
        if (!candidate->named)
            continue;
        candidate->fit += MAX(best[false] + NAMED_LEAD - best[true], 0);
        candidate->odds = MAX(candidate->odds, NAMED_LEAD);
    }
}

/* Where two servers have the same tool and nothing tells them apart, the earlier in the catalog wins. */
static void break_tie(Search *search) {
    for (guint i = 1; !search->exact && i < search->candidates->len; i++) {
        Candidate *best = search_candidate(search, 0);
        Candidate *other = search_candidate(search, i);
        if (best->fit - other->fit < TWIN_TIE && other->server_place < best->server_place &&
            g_str_equal(other->tool->name, best->tool->name)) {
            other->fit = nextafterf(best->fit, INFINITY);
            search_sort(search);
        }
    }
}

void ranker_sort(const Ranker *self, Search *search) {
    Candidate *first = search->candidates->len ? search_candidate(search, 0) : NULL;
    Candidate *end = first ? first + search->candidates->len : NULL;
    const Phrase *phrase = search->phrase;
    bool trained = phrase->codes.count > 0 && !phrase->other_script;
    for (Candidate *c = first; c != end; c++)
        c->fit = phrase->other_script ? other_script_fit(c->features)
                 : !c->dense          ? sparse_fit(c->features)
                 : trained            ? score(&self->fit, c->features)
                                      : untrained_fit(c->features);
    float bar = phrase->is_step ? self->step_bar : self->request_bar;
    for (Candidate *c = first; c != end; c++) {
        c->features[FEATURE_FIT] = c->fit;
        c->features[FEATURE_LEAD] = lead(search, c);
        c->odds = c->dense && trained ? score(&self->odds, c->features) - bar : c->fit;
    }
    for (Candidate *c = first; c != end; c++)
        if (is_deprecated(c) && !c->named)
            weigh_age(search, c);
    lift_named(search);
    search_sort(search);
    break_tie(search);
}
