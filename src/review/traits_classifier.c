#include "review/traits_classifier.h"

#include "base/embedded.h"
#include "review/traits_features.h"

#include <stdlib.h>
#include <string.h>

enum { SURELY_WRITES = -600 }; /* scores are hundredths of log odds */
enum { READING, DESTRUCTIVE, PII, HEADS };

/* The weights that follow a feature's tab, or NULL. The table's lines are sorted, and it is searched where it
 * lies: a process that meets one new tool should not have to parse it all. */
static const char *look_up(const char *table, size_t size, const char *key) {
    size_t length = strlen(key);
    const char *low = table;
    const char *high = table + size;
    while (low < high) {
        const char *line = low + (high - low) / 2;
        while (line > low && line[-1] != '\n')
            line--;
        int order = strncmp(line, key, length);
        if (order == 0 && line[length] == '\t')
            return line + length + 1;
        if (order >= 0)
            high = line;
        else
            low = line + strcspn(line, "\n") + 1;
    }
    return NULL;
}

TextTraits classify_text(const Tool *tool) {
    size_t size = 0;
    const char *table = embedded_file(CLASSIFIER_TABLE, &size);
    g_autoptr(GHashTable) features = traits_features(tool);
    long scores[HEADS] = {0};
    GHashTableIter it;
    g_hash_table_iter_init(&it, features);
    for (void *feature; g_hash_table_iter_next(&it, &feature, NULL);) {
        char *weights = (char *)look_up(table, size, feature);
        for (int head = 0; weights && head < HEADS; head++)
            scores[head] += strtol(weights, &weights, 10);
    }
    bool runs_code = g_hash_table_contains(features, FEATURE_RUNS_CODE);
    bool destructive = scores[DESTRUCTIVE] > 0 || runs_code ||
                       g_hash_table_contains(features, FEATURE_FREE_INPUT) ||
                       g_hash_table_contains(features, FEATURE_DELETES);
    /* Taking SQL does not contradict a claim to be read-only, since databases can enforce that. Shells
     * cannot. */
    bool surely_writes = runs_code || (g_hash_table_contains(features, FEATURE_STATES_CHANGE) &&
                                       scores[READING] < SURELY_WRITES);
    bool reading = scores[READING] > 0 && !destructive && !g_hash_table_contains(features, FEATURE_WARNS);
    return (TextTraits){{reading, destructive, scores[PII] > 0}, surely_writes};
}

Traits traits_resolve(const Tool *tool, TextTraits text) {
    bool claimed = tool->hints_read_only == STATED_YES;
    Traits traits = {.read_only = claimed && !text.surely_writes, .pii = text.traits.pii};
    /* Some SDKs set destructiveHint on every tool, so beside readOnlyHint it counts only if the text agrees.
     */
    if (tool->hints_destructive == STATED_YES)
        traits.destructive = !claimed || text.traits.destructive;
    else if (tool->hints_destructive == UNSTATED)
        traits.destructive = !traits.read_only && text.traits.destructive;
    traits.read_only &= !traits.destructive;
    return traits;
}
