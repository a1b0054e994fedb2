#include "frontdoor/classifier.h"

#include "base/text.h"
#include "frontdoor/choice.h"
#include "frontdoor/llm_prompt.h"
#include "frontdoor/scoring.h"

#define END_CHARS 180     /* what is read at each end of a long request */
#define SAME_ENCODER 0.95 /* the least cosine with the probe; quantising costs about 0.01 */
#define ALIKE 0.7F        /* the cosine from which two presets say the same */

struct Classifier {
    pthread_mutex_t lock;
    DoorWeights *weights; /* set once, with `stock` */
    Config *stock;        /* for the default table */
    EncodedTextCache *encoded_texts;
};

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

static bool begin(Classifier *self, const ModelSet *models, Scoring *s, GError **error) {
    if (!load(self, error) || !check_encoder(self, models, error))
        return false;
    *s = (Scoring){.weights = self->weights,
                   .models = models,
                   .cache = self->encoded_texts,
                   .stock = &self->stock->presets};
    return true;
}

/* The added presets take their part of the request, and the sources theirs of what the Reader gave the rest.
 */
static Scores *score(Scoring *s, const char *request) {
    g_autofree char *text = text_to_read(request);
    g_autoptr(EncodedText) encoded =
        s->error ? NULL : encoded_text_new(s->weights, s->models, text, &s->error);
    if (!encoded)
        return NULL;
    s->text = text;
    s->request = encoded;
    g_autofree float *rarities = g_new(float, encoded->terms->len);
    s->rarities = rarities;
    s->wordiness = 1;
    for (guint i = 0; i < encoded->terms->len; i++) {
        rarities[i] = door_weights_rarity(s->weights, g_array_index(encoded->terms, Term, i));
        s->wordiness += rarities[i];
    }
    g_autofree float *recalled = memory_recall(&s->weights->memory, encoded->asked);
    s->recalled = recalled;
    g_autoptr(Scores) scores = scores_new(s->menu);
    scores->reading = encoded->reading;
    float needs[NEED_DATA];
    score_sources(s, scores, needs);
    float left = score_presets(s, scores, needs);
    for (size_t i = 0; i < s->menu->reachable_count; i++)
        scores->sources[i].chance *= left;
    s->text = NULL;
    s->request = NULL;
    s->rarities = s->recalled = NULL;
    return s->error ? NULL : g_steal_pointer(&scores);
}

Scores *classifier_score(Classifier *self, const ModelSet *models, const Menu *menu, const Scope *scope,
                         const char *request, GError **error) {
    Scoring s;
    if (!begin(self, models, &s, error))
        return NULL;
    s.menu = menu;
    s.scope = scope;
    Scores *scores = score(&s, request);
    if (!scores)
        g_propagate_error(error, s.error);
    return scores;
}

/* Routes each of a preset's examples as if it were not one. Counts those that each offered preset gets. */
static void route_examples(Scoring *s, const Preset *preset, size_t *counts) {
    for (size_t i = 0; i < preset_example_count(preset); i++) {
        s->left_out = preset->examples[i];
        g_autoptr(Scores) scores = score(s, preset->examples[i]);
        const Preset *chosen = scores ? choice_make(s->menu, scores).preset : NULL;
        for (size_t j = 0; j < s->menu->offered_count; j++)
            counts[j] += s->menu->offered[j] == (chosen ? chosen : s->menu->fallback);
    }
    s->left_out = NULL;
}

static bool loses_most(const Preset *preset, size_t lost) {
    return lost > 1 && 2 * lost > preset_example_count(preset);
}

GArray *classifier_confusions(Classifier *self, const ModelSet *models, const Presets *table,
                              GError **error) {
    Scoring s;
    if (!begin(self, models, &s, error))
        return NULL;
    Presets open = *table;
    open.default_allowlist = NULL;
    g_auto(Menu) menu = {0};
    menu_init(&menu, &open, NULL);
    s.menu = &menu;
    size_t count = menu.offered_count;
    g_autofree size_t *routed = g_new0(size_t, count * count);
    g_autofree float *centres = g_new0(float, count *STATE_WIDTH);
    for (size_t i = 0; i < count; i++) {
        route_examples(&s, menu.offered[i], routed + i * count);
        preset_centre(&s, menu.offered[i], centres + i * STATE_WIDTH);
    }
    if (s.error) {
        g_propagate_error(error, s.error);
        return NULL;
    }
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Confusion));
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++) {
            const Preset *a = menu.offered[i], *b = menu.offered[j];
            if (loses_most(a, routed[i * count + j]))
                g_array_append_vals(found, &(Confusion){a, b, routed[i * count + j]}, 1);
            else if (loses_most(b, routed[j * count + i]))
                g_array_append_vals(found, &(Confusion){b, a, routed[j * count + i]}, 1);
            else if (!(a->stock && b->stock) &&
                     state_dot(centres + i * STATE_WIDTH, centres + j * STATE_WIDTH) >= ALIKE)
                g_array_append_vals(found, &(Confusion){a, b, 0}, 1);
        }
    }
    return found;
}
