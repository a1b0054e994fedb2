#include "learning/reranker.h"

#include "base/text.h"
#include "learning/example_vectors.h"

#include <math.h>

/* Scores are the router's log odds. These were chosen on simulated traffic (bench/learning.py). */
#define SOFTNESS 1.4F    /* the router is less sure than its scores say */
#define MAX_WEIGHT 16.0F /* of an example on which it was wholly wrong */
#define MAX_SHIFT 16.0F
#define REJECTED_MARGIN 1.0F /* a hard negative must lose by this much more */
#define UNLISTED_GAP 2.0F    /* behind the last option, for a tool that was none */
#define OFFER_ODDS (-0.75F)  /* about where the judge begins to offer a tool */
#define NEAR 0.7F            /* the likeness of an example that may turn a refusal into an offer */
#define FAINT 0.1F           /* any less, and an example has no say */
#define FAVOURED 2.0F
#define SEVERAL_SHARE 0.3F  /* of similar texts that took a further tool */
#define SEVERAL_DOUBT 0.02F /* keeps a few faint examples from making up that share */
enum { FIT_ROUNDS = 8, REFITTED_NEIGHBOURS = 4, MAX_SLOTS = MAX_OPTIONS + 2 };
enum { NOTHING = 0 }; /* the number of "no tool fits", among those of the tools */

typedef struct {
    guint32 tool;
    float score; /* the router's */
    float weight;
} Slot;

/* An example as it is kept: the right answer in the first slot, and then its rivals. */
typedef struct {
    Slot slots[MAX_SLOTS];
    guint32 count;
    bool further; /* another tool had served its text already */
} Lesson;

struct Reranker {
    RefCount refs;
    char *encoder;
    ExampleVectors vectors;
    GArray *lessons;     /* one for each vector */
    GPtrArray *tool_ids; /* by number */
    GHashTable *numbers; /* the other way round */
    SignTest sign_test;
    Habits *habits;
};

struct Advice {
    const Reranker *reranker;
    float *shifts;  /* by tool number */
    guint32 backed; /* the answer to the nearest example, if that is NEAR; else NOTHING */
    bool several;
};

static guint32 number_of(const Reranker *self, const char *tool_id) {
    return tool_id ? GPOINTER_TO_UINT(g_hash_table_lookup(self->numbers, tool_id)) : NOTHING;
}

static guint32 enrol(Reranker *self, const char *tool_id) {
    if (tool_id && !number_of(self, tool_id)) {
        char *copy = g_strdup(tool_id);
        g_hash_table_insert(self->numbers, copy,
                            GUINT_TO_POINTER(self->tool_ids->len)); // NOLINT(*-int-to-ptr)
        g_ptr_array_add(self->tool_ids, copy);
    }
    return number_of(self, tool_id);
}

static Reranker *assemble(const char *encoder, ExampleVectors vectors, GArray *lessons, Habits *habits) {
    Reranker *self = g_new(Reranker, 1);
    *self = (Reranker){.refs = 1,
                       .encoder = g_strdup(encoder),
                       .vectors = vectors,
                       .lessons = lessons,
                       .habits = habits,
                       .tool_ids = g_ptr_array_new_with_free_func(g_free),
                       .numbers = g_hash_table_new(g_str_hash, g_str_equal)};
    g_ptr_array_add(self->tool_ids, NULL);
    return self;
}

Reranker *reranker_new(const char *encoder) {
    return assemble(encoder, example_vectors_new(), g_array_new(FALSE, FALSE, sizeof(Lesson)), habits_new());
}

Reranker *reranker_copy(const Reranker *self) {
    Reranker *copy = assemble(self->encoder, example_vectors_copy(&self->vectors),
                              g_array_copy(self->lessons), habits_copy(self->habits));
    for (guint i = 0; i < self->tool_ids->len; i++)
        enrol(copy, self->tool_ids->pdata[i]);
    copy->sign_test = self->sign_test;
    return copy;
}

Reranker *reranker_ref(Reranker *self) {
    ref_take(&self->refs);
    return self;
}

void reranker_unref(Reranker *self) {
    if (!ref_drop(&self->refs))
        return;
    g_free(self->encoder);
    example_vectors_clear(&self->vectors);
    g_array_unref(self->lessons);
    habits_free(self->habits);
    g_hash_table_unref(self->numbers);
    g_ptr_array_unref(self->tool_ids);
    g_free(self);
}

size_t reranker_size(const Reranker *self) {
    return self->lessons->len;
}

const SignTest *reranker_sign_test(const Reranker *self) {
    return &self->sign_test;
}

const Habits *reranker_habits(const Reranker *self) {
    return self->habits;
}

static Lesson *lesson_at(const Reranker *self, size_t index) {
    return &g_array_index(self->lessons, Lesson, index);
}

/* What all lessons add to each tool's score, for a text that has this likeness to each. */
static float *sum_weights(const Reranker *self, const float *likeness) {
    float *shifts = g_new0(float, self->tool_ids->len);
    for (guint i = 0; i < self->lessons->len; i++) {
        const Lesson *lesson = lesson_at(self, i);
        for (guint32 s = 0; likeness[i] > FAINT && s < lesson->count; s++)
            shifts[lesson->slots[s].tool] += likeness[i] * likeness[i] * lesson->slots[s].weight;
    }
    return shifts;
}

static size_t index_of_largest(const float *values, size_t count) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = values[i] > values[best] ? i : best;
    return best;
}

static bool similar_took_several(const Reranker *self, const float *likeness) {
    float first = SEVERAL_DOUBT;
    float further = 0;
    for (guint i = 0; i < self->lessons->len; i++) {
        float square = likeness[i] * likeness[i];
        *(lesson_at(self, i)->further ? &further : &first) += square * square;
    }
    return further > SEVERAL_SHARE * first;
}

Advice *advice_new(const Reranker *reranker, Vector vector) {
    size_t count = reranker->lessons->len;
    g_autofree float *likeness = example_vectors_accepts(&reranker->vectors, vector)
                                     ? example_vectors_measure(&reranker->vectors, vector)
                                     : g_new0(float, count + 1);
    size_t nearest = index_of_largest(likeness, count);
    Advice *self = g_new(Advice, 1);
    *self = (Advice){reranker, sum_weights(reranker, likeness),
                     likeness[nearest] > NEAR ? lesson_at(reranker, nearest)->slots[0].tool : NOTHING,
                     similar_took_several(reranker, likeness)};
    return self;
}

void advice_free(Advice *self) {
    g_free(self->shifts);
    g_free(self);
}

bool advice_expects_several(const Advice *self) {
    return self->several;
}

size_t advice_favourites(const Advice *self, const char **ids, size_t capacity) {
    const GPtrArray *tool_ids = self->reranker->tool_ids;
    g_autofree float *shifts = g_memdup2(self->shifts, tool_ids->len * sizeof(float));
    shifts[NOTHING] = FAVOURED;
    size_t count = 0;
    for (size_t best = 0; count < capacity && (best = index_of_largest(shifts, tool_ids->len)) != NOTHING;) {
        ids[count++] = tool_ids->pdata[best];
        shifts[best] = 0;
    }
    return count;
}

Option advice_revise(const Advice *self, Option option, float best_odds) {
    guint32 tool = number_of(self->reranker, option.tool_id);
    float shift = tool == NOTHING ? 0 : CLAMP(self->shifts[tool], -MAX_SHIFT, MAX_SHIFT);
    option.fit += shift;
    option.odds += shift - CLAMP(self->shifts[NOTHING], -MAX_SHIFT, MAX_SHIFT);
    /* Requests that nothing serves seldom leave an example, so the lack of one proves nothing: an offer that
     * the router was not inclined to make takes a close precedent for that very tool. */
    if (best_odds < 0 && (tool == NOTHING || tool != self->backed))
        option.odds = MIN(option.odds, best_odds);
    return option;
}

/* The example's options and its answer, less the tools that served it too. Returns how many. */
static size_t list_contest(const Example *example, Option options[MAX_OPTIONS + 1]) {
    const QuerySample *sample = &example->sample;
    size_t count = 0;
    for (size_t i = 0; i < sample->option_count; i++)
        if (!list_has(example->companions, sample->options[i].tool_id))
            options[count++] = sample->options[i];
    if (example->tool_id && query_sample_rank(sample, example->tool_id) == MAX_OPTIONS) {
        const Option *last = &sample->options[sample->option_count - 1];
        options[count++] = (Option){example->tool_id, last->fit - UNLISTED_GAP, last->odds - UNLISTED_GAP};
    }
    return count;
}

/* `advice` is NULL for the router alone. */
static bool answers_rightly(const Example *example, const Advice *advice) {
    Option options[MAX_OPTIONS + 1];
    size_t count = list_contest(example, options);
    Option best = {.fit = -INFINITY, .odds = -INFINITY};
    for (size_t i = 0; i < count; i++) {
        Option option = advice ? advice_revise(advice, options[i], options[0].odds) : options[i];
        best = option.fit > best.fit ? option : best;
    }
    return g_strcmp0(best.odds > OFFER_ODDS ? best.tool_id : NULL, example->tool_id) == 0;
}

static Lesson draw_lesson(Reranker *self, const Example *example) {
    const Option *first = &example->sample.options[0];
    Lesson lesson = {.slots = {{NOTHING, first->fit - first->odds + OFFER_ODDS, 0}},
                     .count = 1,
                     .further = example->companions[0] != NULL};
    Option options[MAX_OPTIONS + 1];
    size_t count = list_contest(example, options);
    for (size_t i = 0; i < count; i++) {
        float margin = list_has(example->rejected, options[i].tool_id) ? REJECTED_MARGIN : 0;
        Slot slot = {enrol(self, options[i].tool_id), options[i].fit + margin, 0};
        bool is_answer = g_strcmp0(options[i].tool_id, example->tool_id) == 0;
        lesson.slots[lesson.count++] = is_answer ? lesson.slots[0] : slot;
        lesson.slots[0] = is_answer ? slot : lesson.slots[0];
    }
    return lesson;
}

/* With all other lessons fixed, moves one's weights towards MAX_WEIGHT times the error that is left: a step
 * of dual coordinate ascent. `likeness` is its own to all of them. */
static void fit_lesson(Reranker *self, size_t index, float *likeness) {
    likeness[index] = 0;
    g_autofree float *shifts = sum_weights(self, likeness);
    Lesson *lesson = lesson_at(self, index);
    Slot *slots = lesson->slots;
    for (int round = 0; round < FIT_ROUNDS; round++) {
        float chances[MAX_SLOTS] = {0};
        for (guint32 s = 0; s < lesson->count; s++)
            chances[s] = (slots[s].score + shifts[slots[s].tool] + slots[s].weight) / SOFTNESS;
        softmax(chances, lesson->count);
        for (guint32 s = 0; s < lesson->count; s++) {
            float wanted = MAX_WEIGHT * ((float)(s == 0) - chances[s]);
            slots[s].weight += (wanted - slots[s].weight) / (1 + MAX_WEIGHT / SOFTNESS / 2);
        }
    }
}

/* The newest lesson, and then those that it bears on most. */
static void fit_newest(Reranker *self) {
    size_t count = self->lessons->len;
    g_autofree float *near =
        example_vectors_measure(&self->vectors, example_vectors_vector(&self->vectors, count - 1));
    fit_lesson(self, count - 1, near);
    for (int i = 0; i < REFITTED_NEIGHBOURS; i++) {
        size_t index = index_of_largest(near, count);
        if (near[index] <= FAINT)
            return;
        near[index] = 0;
        g_autofree float *likeness =
            example_vectors_measure(&self->vectors, example_vectors_vector(&self->vectors, index));
        fit_lesson(self, index, likeness);
    }
}

void reranker_teach(Reranker *self, const Example *example) {
    habits_teach(self->habits, example);
    const QuerySample *sample = &example->sample;
    if (g_strcmp0(sample->encoder, self->encoder) != 0 || !sample->option_count ||
        !example_vectors_accepts(&self->vectors, sample->vector))
        return;
    /* A further tool for a text is no fair test: the text itself has just been learned. */
    if (!example->companions[0]) {
        g_autoptr(Advice) advice = advice_new(self, sample->vector);
        sign_test_add(&self->sign_test, answers_rightly(example, NULL), answers_rightly(example, advice));
    }
    Lesson lesson = draw_lesson(self, example);
    g_array_append_val(self->lessons, lesson);
    example_vectors_add(&self->vectors, sample->vector);
    fit_newest(self);
}
