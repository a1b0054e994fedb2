#include "frontdoor/classifier.h"

#include "base/text.h"
#include "frontdoor/encoded_text.h"
#include "frontdoor/llm_prompt.h"

#include <math.h>
#include <string.h>

#define END_CHARS 180     /* what is read at each end of a long request */
#define SAME_ENCODER 0.95 /* the least cosine with the probe; quantising costs about 0.01 */
#define MAX_EXAMPLES 50   /* of one preset */
#define SOFTNESS 0.03F    /* of the step from an unrelated cosine to a related one */
/* Between these cosines, a description goes from unrelated to a default preset's to a rewording of it. */
#define UNRELATED 0.5F
#define REWORDED 0.75F

static const char *const trained_names[NEED_DATA] = {"general", "coding", "review", "research", "explore"};

struct Classifier {
    pthread_mutex_t lock;
    DoorWeights *weights; /* set once, with `stock` */
    Config *stock;        /* for the default table */
    EncodedTextCache *encoded_texts;
};

/* One request's scoring. */
typedef struct {
    Classifier *classifier;
    const ModelSet *models;
    const Menu *menu;
    const char *text;
    const EncodedText *request;
    float needs[NEED_DATA]; /* what is left for each default preset once the sources have their part */
    float sources[MAX_SOURCES];
    GError *error; /* the first; scoring goes on regardless, and its result is dropped */
} Scoring;

Classifier *classifier_new(void) {
    Classifier *self = g_new0(Classifier, 1);
    pthread_mutex_init(&self->lock, NULL);
    self->encoded_texts = encoded_text_cache_new();
    return self;
}

void classifier_free(Classifier *self) {
    encoded_text_cache_free(self->encoded_texts);
    g_clear_pointer(&self->weights, door_weights_free);
    g_clear_pointer(&self->stock, config_unref);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

static bool load(Classifier *self, GError **error) {
    LOCK(&self->lock);
    if (!self->stock)
        self->stock = config_parse(NULL, "{}", 2, NULL);
    if (!self->weights)
        self->weights = door_weights_load(error);
    return self->weights != NULL;
}

/* On another encoder's states the weights would give confident nonsense. */
static bool check_encoder(Classifier *self, const ModelSet *models, GError **error) {
    const DoorWeights *weights = self->weights;
    if (network_width(models->retrieval) == STATE_WIDTH) {
        g_autoptr(EncodedText) probe =
            encoded_text_cache_get(self->encoded_texts, weights, models, weights->probe_text, error);
        if (!probe || state_dot(probe->vector, weights->probe) >= SAME_ENCODER)
            return probe != NULL;
    }
    return fail(error, SB_ERROR_UNAVAILABLE, "it was trained on another encoder than this one");
}

/* What is asked stands before or after whatever was pasted, so the middle is what can go. */
static char *text_to_read(const char *request) {
    g_autofree char *cut = text_cut(request, MAX_ROUTED_CHARS);
    g_autofree char *flat = text_flatten(cut, MAX_ROUTED_CHARS);
    glong length = g_utf8_strlen(flat, -1);
    if (length <= 2 * END_CHARS)
        return g_steal_pointer(&flat);
    g_autofree char *start = text_cut(flat, END_CHARS);
    return g_strconcat(start, " ", g_utf8_offset_to_pointer(flat, length - END_CHARS), NULL);
}

static EncodedText *encoded_text_for(Scoring *s, const char *text) {
    Classifier *self = s->classifier;
    return s->error ? NULL
                    : encoded_text_cache_get(self->encoded_texts, self->weights, s->models, text, &s->error);
}

/* `log_shares` are of general, research and data. A question about the outside world counts against an
 * internal source, however alike their words, but not against one that serves public data. */
static float source_logit(Scoring *s, const DataSource *source, const float *log_shares) {
    const DoorWeights *weights = s->classifier->weights;
    g_autofree char *text = g_strjoin(": ", source->server, source->head, NULL);
    g_autoptr(EncodedText) encoded = encoded_text_for(s, text);
    if (!encoded)
        return 0;
    float logit = encoded_text_match(weights, s->request, encoded);
    if (mentions_name(s->text, source->server))
        logit += weights->match[2];
    const float terms[PRIOR_TERMS] = {log_shares[0], log_shares[1], log_shares[2], 1, source->head ? 0 : 1};
    for (size_t i = 0; i < PRIOR_TERMS; i++)
        logit += terms[i] * ((1 - encoded->public_chance) * weights->prior[i] +
                             encoded->public_chance * weights->prior[PRIOR_TERMS + i]);
    return logit;
}

/* The sources compete only for the chance that the request needs no workspace, so a shared topic cannot take
 * a request from a preset that changes, reviews or runs code. Data that no source has is `general`'s. */
static void share_with_sources(Scoring *s) {
    const float *needs = s->request->needs;
    float general = MAX(needs[NEED_GENERAL], 1e-9F), research = MAX(needs[NEED_RESEARCH], 1e-9F),
          data = MAX(needs[NEED_DATA], 1e-9F), whole = general + research + data;
    const float log_shares[] = {logf(general / whole), logf(research / whole), logf(data / whole)};
    float parts[2 + MAX_SOURCES] = {logf((general + data) / whole), logf(research / whole)};
    for (size_t i = 0; i < s->menu->source_count; i++)
        parts[2 + i] = source_logit(s, &s->menu->sources[i], log_shares);
    softmax(parts, 2 + s->menu->source_count);

    memcpy(s->needs, needs, sizeof s->needs);
    s->needs[NEED_GENERAL] = whole * parts[0];
    s->needs[NEED_RESEARCH] = whole * parts[1];
    for (size_t i = 0; i < s->menu->source_count; i++)
        s->sources[i] = whole * parts[2 + i];
}

/* NEED_DATA if the preset was added or reworded, and so is unknown to the weights. */
static Need trained_need(const Preset *preset) {
    Need need = 0;
    while (need < NEED_DATA && !(preset->stock && g_str_equal(preset->name, trained_names[need])))
        need++;
    return need;
}

static float cosine_with(Scoring *s, const EncodedText *encoded, const char *text) {
    g_autoptr(EncodedText) other = encoded_text_for(s, text);
    return encoded && other ? state_dot(encoded->vector, other->vector) : 0;
}

/* The chance that the request is what the preset's description or one of its examples says. */
static float resemblance(Scoring *s, const Preset *preset) {
    const float *usual = s->classifier->weights->resemblance;
    float excess = trained_need(preset) == NEED_DATA
                       ? cosine_with(s, s->request, preset->description) - usual[0]
                       : -INFINITY;
    for (size_t i = 0; preset->examples && preset->examples[i] && i < MAX_EXAMPLES; i++)
        excess = fmaxf(excess, cosine_with(s, s->request, preset->examples[i]) - usual[1]);
    return 1 / (1 + expf(-excess / SOFTNESS));
}

/* A description alone is a weak guide, so one that says what a default preset's says takes that one's score.
 */
static float trained_score(Scoring *s, const Preset *preset) {
    if (trained_need(preset) != NEED_DATA)
        return s->needs[trained_need(preset)];
    g_autoptr(EncodedText) description = encoded_text_for(s, preset->description);
    float closest = UNRELATED, score = 0;
    for (Need need = 0; need < NEED_DATA; need++) {
        const Preset *stock = presets_find(&s->classifier->stock->presets, trained_names[need]);
        float cosine = cosine_with(s, description, stock->description);
        if (cosine > closest) {
            closest = cosine;
            score = s->needs[need] * fminf((cosine - UNRELATED) / (REWORDED - UNRELATED), 1);
        }
    }
    return score;
}

/* The operator's own words come first, and the trained scores share what they leave. */
static float *score_presets(Scoring *s) {
    const Menu *menu = s->menu;
    float *scores = g_new0(float, menu->offered_count);
    float left = 1;
    for (size_t i = 0; i < menu->offered_count; i++) {
        scores[i] = resemblance(s, menu->offered[i]);
        left = fminf(left, 1 - scores[i]);
    }
    for (size_t i = 0; i < menu->offered_count; i++)
        scores[i] += left * trained_score(s, menu->offered[i]);
    for (size_t i = 0; i < menu->source_count; i++)
        s->sources[i] *= left;
    return scores;
}

bool classifier_choose(Classifier *self, const ModelSet *models, const Menu *menu, const char *request,
                       Choice *choice, GError **error) {
    if (!load(self, error) || !check_encoder(self, models, error))
        return false;
    g_autofree char *text = text_to_read(request);
    g_autoptr(EncodedText) encoded = encoded_text_new(self->weights, models, text, error);
    if (!encoded)
        return false;
    Scoring scoring = {.classifier = self, .models = models, .menu = menu, .text = text, .request = encoded};
    share_with_sources(&scoring);
    g_autofree float *scores = score_presets(&scoring);
    if (scoring.error) {
        g_propagate_error(error, scoring.error);
        return false;
    }
    *choice = choice_make(menu, scores, scoring.sources);
    return true;
}
