/* doctor_presets.c: presets that the front door cannot tell apart without an LLM. */
#include "cli/doctor_checks.h"
#include "frontdoor/classifier.h"

static bool has_own_words(const Presets *table) {
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].routable && (!table->rows[i].stock || table->rows[i].examples))
            return true;
    return false;
}

static void warn(GPtrArray *checks, const char *subject, char *message, const char *fix) {
    Check *check = g_new(Check, 1);
    *check = (Check){"presets", CHECK_WARNING, g_strdup(subject), NULL, g_strdup(fix), NULL};
    check->message = message;
    g_ptr_array_add(checks, check);
}

void check_presets(GPtrArray *checks, Models *models, const Presets *table) {
    const ModelSet *loaded = models_get(models);
    if (!loaded || !table->automatic || !has_own_words(table))
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(Classifier) classifier = classifier_new();
    g_autoptr(GArray) confusions = classifier_confusions(classifier, loaded, table, &error);
    if (!confusions) {
        warn(checks, NULL, g_strdup_printf("the local classifier is unavailable: %s", error->message),
             "Use the built-in encoder, or configure an LLM.");
        return;
    }
    for (guint i = 0; i < confusions->len; i++) {
        const Confusion *each = &g_array_index(confusions, Confusion, i);
        char *message =
            each->lost
                ? g_strdup_printf(
                      "cannot be told from %s, which gets %zu of its examples when each is left out",
                      each->rival->name, each->lost)
                : g_strdup_printf("cannot be told from %s, which says much the same", each->rival->name);
        warn(checks, each->preset->name, message,
             "Describe what sets it apart and add examples of that, or set `routable: false` and reach it by "
             "directive. `switchboard route --explain` shows the scores.");
    }
}
