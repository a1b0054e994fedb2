#include "frontdoor/choice.h"

#include "base/text.h"
#include "catalog/words.h"

#include <string.h>

#define FLOOR 0.2F
#define NEAR_TIE 0.05F
/* A change that is sent to a reader is only resent, but a question that is sent to a writer gets a credential
 * that it should not have. training/frontdoor.py prints what each lead costs. */
#define LEAD_TO_WRITE 0.4F
#define WRITER_FLOOR 0.5F /* slight chances for unrelated writers must not add up to a credential */

static bool writes(const Preset *preset) {
    return preset->credential == CREDENTIAL_WRITE;
}

float choice_total(const Menu *menu, const Scores *scores, size_t offered) {
    float total = scores->presets[offered].chance;
    for (size_t i = 0; i < menu->reachable_count; i++) {
        float chance = scores->sources[i].chance;
        const Preset *receiver = menu->sources[i].receiver;
        /* A guess at a source must not hand out a credential. */
        bool sure = chance >= SOURCE_BAR && scores->sources[i].has_evidence;
        if (receiver == menu->offered[offered] && (!writes(receiver) || sure))
            total += chance;
    }
    return total;
}

Choice choice_make(const Menu *menu, const Scores *scores) {
    g_autofree float *totals = g_new0(float, menu->offered_count);
    size_t top = 0;
    for (size_t i = 0; i < menu->offered_count; i++) {
        totals[i] = choice_total(menu, scores, i);
        top = totals[i] > totals[top] ? i : top;
    }
    /* Whether to write is settled first: doubt between two writers is no reason to choose a reader. */
    float writing = 0;
    for (size_t i = 0; i < menu->offered_count; i++)
        writing += writes(menu->offered[i]) ? totals[i] : 0;
    size_t chosen = top;
    for (size_t i = 0; i < menu->offered_count; i++) {
        const Preset *rival = menu->offered[i];
        bool near = writes(menu->offered[top]) && !writes(rival) ? writing - totals[i] < LEAD_TO_WRITE
                                                                 : totals[top] - totals[i] < NEAR_TIE;
        if (near && totals[i] >= FLOOR && preset_compare(rival, menu->offered[chosen]) < 0)
            chosen = i;
    }
    const Preset *preset = menu->offered[chosen];
    if (writes(preset) ? totals[chosen] < WRITER_FLOOR || writing < FLOOR + LEAD_TO_WRITE
                       : totals[chosen] < FLOOR)
        return (Choice){0};
    const DataSource *source = scores_outstanding(scores, menu);
    bool credited =
        source && source->receiver == preset && scores->sources[source - menu->sources].has_evidence;
    return (Choice){preset, credited ? source : NULL};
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
    for (size_t i = 0; i < menu->reachable_count; i++)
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
