#include "catalog/verbs.h"

#include "catalog/words.h"

#include <string.h>

static unsigned kinds_of(const char *word) {
    static const struct {
        unsigned kinds;
        const char *verbs;
    } table[] = {
        {VERB_READ,
         " get list read fetch retrieve show view search find query lookup look describe check browse "
         "count download inspect see "},
        {VERB_CREATE,
         " create make new insert post send upload register submit generate copy duplicate clone "},
        {VERB_UPDATE, " update edit change modify patch rename replace move "},
        {VERB_CREATE | VERB_UPDATE, " add set write put save upsert attach append assign "},
        {VERB_DELETE, " delete remove drop erase destroy clear purge revoke "},
        {VERB_READ | VERB_CREATE | VERB_UPDATE | VERB_DELETE, " manage "},
    };
    /* A description says "Lists" where a name says "list". */
    int length = (int)strlen(word) - g_str_has_suffix(word, "s");
    g_autofree char *spaced = g_strdup_printf(" %.*s ", length, word);
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (strstr(table[i].verbs, spaced))
            return table[i].kinds;
    return 0;
}

unsigned verb_kinds(const char *text, unsigned reach) {
    g_auto(GStrv) words = words_split(text);
    unsigned kinds = 0;
    for (unsigned i = 0; words[i] && i < reach && !kinds; i++)
        kinds = kinds_of(words[i]);
    return kinds;
}
