#include "frontdoor/choice.h"

#include "base/text.h"
#include "catalog/words.h"

#include <string.h>

#define FLOOR 0.2F
#define NEAR_TIE 0.05F
/* A change that is sent to a reader is only resent, but a question that is sent to a writer gets a credential
 * that it should not have. training/frontdoor.py prints what each lead costs. */
#define LEAD_TO_WRITE 0.3F

static float sourced(const Menu *menu, const float *sources, const Preset *receiver) {
    float total = 0;
    for (size_t i = 0; i < menu->source_count; i++)
        total += menu->sources[i].receiver == receiver ? sources[i] : 0;
    return total;
}

static const DataSource *best_source(const Menu *menu, const float *sources, const Preset *receiver) {
    const DataSource *best = NULL;
    for (size_t i = 0; i < menu->source_count; i++)
        if (menu->sources[i].receiver == receiver && (!best || sources[i] > sources[best - menu->sources]))
            best = &menu->sources[i];
    return best;
}

Choice choice_make(const Menu *menu, const float *presets, const float *sources) {
    g_autofree float *totals = g_new0(float, menu->offered_count);
    size_t top = 0;
    for (size_t i = 0; i < menu->offered_count; i++) {
        totals[i] = presets[i] + sourced(menu, sources, menu->offered[i]);
        top = totals[i] > totals[top] ? i : top;
    }
    size_t chosen = top;
    bool writes = menu->offered[top]->credential == CREDENTIAL_WRITE;
    for (size_t i = 0; i < menu->offered_count; i++) {
        const Preset *rival = menu->offered[i];
        float lead = writes && rival->credential != CREDENTIAL_WRITE ? LEAD_TO_WRITE : NEAR_TIE;
        bool near = totals[i] >= FLOOR && totals[top] - totals[i] < lead;
        if (near && preset_compare(rival, menu->offered[chosen]) < 0)
            chosen = i;
    }
    const Preset *preset = menu->offered[chosen];
    if (totals[chosen] < (preset->credential == CREDENTIAL_WRITE ? FLOOR + LEAD_TO_WRITE : FLOOR))
        return (Choice){0};
    bool source_wins = sourced(menu, sources, preset) > presets[chosen];
    return (Choice){preset, source_wins ? best_source(menu, sources, preset) : NULL};
}

static char *spaced_words(const char *text) {
    g_autofree char *lower = g_utf8_strdown(text, -1);
    g_auto(GStrv) words = words_split(lower);
    g_autofree char *joined = g_strjoinv(" ", words);
    return g_strconcat(" ", joined, " ", NULL);
}

bool mentions_name(const char *text, const char *name) {
    g_autofree char *words = spaced_words(text), *wanted = spaced_words(name);
    return !text_is_blank(wanted) && strstr(words, wanted);
}

static bool mentions_a_source(const char *text, const Menu *menu) {
    for (size_t i = 0; i < menu->source_count; i++)
        if (mentions_name(text, menu->sources[i].server))
            return true;
    return false;
}

static const char *stock_reason(const Preset *preset) {
    static const struct {
        const char *preset, *reason;
    } reasons[] = {
        {"general", "this needs a quick answer, and no workspace"},
        {"coding", "this asks for a change to code"},
        {"review", "this asks for a verdict on an existing change"},
        {"research", "this is about the outside world, so it needs the web"},
        {"explore", "this needs things run in a sandbox, with nothing changed"},
    };
    for (size_t i = 0; preset->stock && i < G_N_ELEMENTS(reasons); i++)
        if (g_str_equal(reasons[i].preset, preset->name))
            return reasons[i].reason;
    return NULL;
}

char *choice_reason(const Choice *self, const Menu *menu) {
    if (self->source)
        return g_strdup_printf("%s can answer this", self->source->server);
    /* A server may well be called "web" or "code", and must not seem to be credited. */
    const char *reason = stock_reason(self->preset);
    return g_strdup(reason && !mentions_a_source(reason, menu) ? reason : "this preset fits best");
}
