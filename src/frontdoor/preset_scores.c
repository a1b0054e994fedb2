/* preset_scores.c: how surely each offered preset is the one for a request: by the Reader if it is a default
 * one, and by the description and examples that a team gave it. */
#include "frontdoor/scoring.h"

#include <math.h>
#include <string.h>

enum { MAX_EXAMPLES = 50 };
#define DESCRIPTION_WEIGHT 2.0F /* in examples */
#define LEAST_CHANGE 0.5F /* the chance that a request asks for a change, below which no writer gets it */
#define SURELY_GENERAL 0.8F
#define PLAIN_CHANGE 0.75F
/* Between these cosines, a description goes from unrelated to a default preset's to a rewording of it. */
#define UNRELATED 0.5F
#define REWORDED 0.75F
#define COPIED 0.9F

static const char *const trained_names[NEED_DATA] = {"general", "coding", "review", "research", "explore"};

/* NEED_DATA if the preset was added or reworded, and so is unknown to the Reader. */
static Need trained_need(const Preset *preset) {
    Need need = 0;
    while (need < NEED_DATA && !(preset->stock && g_str_equal(preset->name, trained_names[need])))
        need++;
    return need;
}

size_t preset_example_count(const Preset *preset) {
    return preset->examples ? MIN(g_strv_length(preset->examples), MAX_EXAMPLES) : 0;
}

/* All that a preset says of itself: its description, and then its examples. */
typedef struct {
    const char *texts[1 + MAX_EXAMPLES];
    EncodedText *encoded[1 + MAX_EXAMPLES];
    size_t count; /* of no use after an error */
    float sum[STATE_WIDTH];
} Profile;

static void profile_clear(Profile *self) {
    for (size_t i = 0; i < self->count; i++)
        encoded_text_unref(self->encoded[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Profile, profile_clear)

static void profile_add(Profile *self, Scoring *s, const char *shown, const char *read) {
    EncodedText *encoded = scoring_encode(s, read);
    if (!encoded)
        return;
    state_add(self->sum, self->count ? 1 : DESCRIPTION_WEIGHT, self->count ? encoded->asked : encoded->said);
    self->texts[self->count] = shown;
    self->encoded[self->count++] = encoded;
}

static bool profile_read(Profile *self, Scoring *s, const Preset *preset) {
    g_autofree char *titled = g_strjoin(": ", preset->name, preset->description, NULL);
    profile_add(self, s, preset->description, titled);
    for (size_t i = 0; i < preset_example_count(preset); i++)
        if (preset->examples[i] != s->left_out)
            profile_add(self, s, preset->examples[i], preset->examples[i]);
    return self->count && !s->error;
}

void preset_centre(Scoring *s, const Preset *preset, float centre[STATE_WIDTH]) {
    g_auto(Profile) profile = {0};
    profile_read(&profile, s, preset);
    state_direction(profile.sum, NULL, centre);
}

static void note_nearest(const Profile *profile, const EncodedText *request, PresetScore *score) {
    for (size_t i = 0; i < profile->count; i++) {
        float cosine = state_dot(request->vector, profile->encoded[i]->vector);
        if (!score->nearest || cosine > score->cosine) {
            score->nearest = profile->texts[i];
            score->cosine = cosine;
        }
    }
}

/* Against 0 for the default presets and the sources together. */
static float taught_logit(Scoring *s, const Preset *preset, PresetScore *score) {
    g_auto(Profile) profile = {0};
    if (!profile_read(&profile, s, preset))
        return 0;
    const EncodedText *request = s->request;
    note_nearest(&profile, request, score);
    float examples = (float)(profile.count - 1), nearest = 0, agreement = 0;
    DoorReading usual = {0};
    for (size_t i = 1; i < profile.count; i++) {
        const EncodedText *example = profile.encoded[i];
        float cosine = state_dot(request->asked, example->asked);
        nearest = i == 1 ? cosine : fmaxf(nearest, cosine);
        usual.change += example->reading.change / examples;
        usual.added += example->reading.added / examples;
        for (Need need = 0; need < NEED_COUNT; need++)
            usual.needs[need] += example->reading.needs[need] / examples;
    }
    const float *needs = request->reading.needs;
    float most_typical = -1, typical = 0; /* the default presets' own answer to the cosine with its centre */
    for (Need need = 0; need < NEED_COUNT; need++) {
        agreement += sqrtf(needs[need] * usual.needs[need]);
        float cosine = state_dot(request->asked, s->weights->typical + (size_t)need * STATE_WIDTH);
        most_typical = fmaxf(most_typical, cosine);
        typical += needs[need] * cosine;
    }
    float length = fmaxf(sqrtf(state_dot(profile.sum, profile.sum)), 1e-12F);
    float described = 0, covered = 0;
    for (guint t = 0; t < request->terms->len; t++) {
        size_t user = 0;
        while (user < profile.count &&
               !encoded_text_has(profile.encoded[user], g_array_index(request->terms, Term, t)))
            user++;
        described += user == 0 ? s->rarities[t] : 0;
        covered += user < profile.count ? s->rarities[t] : 0;
    }
    const float features[] = {
        1 / (1 + examples),
        described,
        covered / s->wordiness,
        state_dot(request->asked, profile.encoded[0]->said),
        memory_kinship(&s->weights->memory, s->recalled, profile.sum),
        encoded_text_align(request, profile.encoded, profile.count),
        state_dot(request->asked, profile.sum) / length,
        nearest,
        length / (DESCRIPTION_WEIGHT + examples), /* how alike its texts are */
        agreement,
        usual.change,
        usual.added,
        preset->credential == CREDENTIAL_WRITE,
        needs[NEED_GENERAL],
        needs[NEED_CODING],
        needs[NEED_REVIEW],
        needs[NEED_RESEARCH],
        needs[NEED_EXPLORE],
        needs[NEED_DATA],
        request->reading.change,
        request->reading.added,
        most_typical,
        typical,
    };
    G_STATIC_ASSERT(G_N_ELEMENTS(features) == PRESET_FEATURES);
    /* A question about a writer's topic resembles its examples, and no resemblance may earn it a credential.
     */
    float bar = examples > 0 ? fminf(LEAST_CHANGE, usual.change / 2) : LEAST_CHANGE;
    /* Text that is handed over to be proofread or summed up may itself be an order. */
    if (needs[NEED_GENERAL] > SURELY_GENERAL && usual.needs[NEED_GENERAL] < 0.5F)
        bar = PLAIN_CHANGE;
    score->only_reads = preset->credential == CREDENTIAL_WRITE && request->reading.change < bar;
    return score->only_reads ? -INFINITY : scorer_logit(&s->weights->preset, features, PRESET_FEATURES);
}

/* The Reader knows the default presets far better than a description can, so a preset that says what one of
 * them says takes that one's score. While the default row is still in the table, only a copy of it does. */
static float inherited(Scoring *s, const Preset *preset, const float *needs, PresetScore *score) {
    g_autoptr(EncodedText) description = scoring_encode(s, preset->description);
    float closest = UNRELATED, chance = 0;
    for (Need need = 0; description && need < NEED_DATA; need++) {
        g_autoptr(EncodedText) stock =
            scoring_encode(s, presets_find(s->stock, trained_names[need])->description);
        float cosine = stock ? state_dot(description->vector, stock->vector) : 0;
        const Preset *row = presets_find(s->menu->table, trained_names[need]);
        if (cosine > closest && (cosine >= COPIED || !row || !row->stock)) {
            closest = cosine;
            chance = needs[need] * fminf((cosine - UNRELATED) / (REWORDED - UNRELATED), 1);
            score->rewords = trained_names[need];
        }
    }
    return chance;
}

float score_presets(Scoring *s, Scores *scores, const float shared[NEED_DATA]) {
    const Menu *menu = s->menu;
    float needs[NEED_DATA];
    memcpy(needs, shared, sizeof needs);
    /* Talk of code that asks for no change is a question about it. */
    if (s->request->reading.change < LEAST_CHANGE) {
        needs[NEED_GENERAL] += needs[NEED_CODING];
        needs[NEED_CODING] = 0;
    }
    size_t count = menu->offered_count;
    g_autofree float *parts = g_new0(float, count + 1); /* the last is the Reader's */
    for (size_t i = 0; i < count; i++) {
        const Preset *preset = menu->offered[i];
        bool taught = trained_need(preset) == NEED_DATA || preset_example_count(preset);
        parts[i] = taught ? taught_logit(s, preset, &scores->presets[i]) : -INFINITY;
    }
    softmax(parts, count + 1);
    for (size_t i = 0; i < count; i++) {
        Need need = trained_need(menu->offered[i]);
        float read =
            need == NEED_DATA ? inherited(s, menu->offered[i], needs, &scores->presets[i]) : needs[need];
        scores->presets[i].chance = parts[i] + parts[count] * read;
    }
    return parts[count];
}
