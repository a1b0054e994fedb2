#include "router/naming.h"

#include "catalog/merged.h"

#define FAINT_BRAND 0.2F
#define PERHAPS 0.5F

static float naming_of(const Phrase *phrase, const Server *server) {
    if (*phrase->prefix && text_spells(server->aliases, phrase->prefix))
        return 1;
    float prefix_words = 0;
    float matched = 0;
    float brand = 0;
    for (guint i = 0; i < phrase->mentions->len; i++) {
        const Mention *mention = &g_array_index(phrase->mentions, Mention, i);
        prefix_words += mention->in_prefix;
        if (mention->in_prefix)
            matched += text_spells(server->aliases, mention->word);
        else if ((mention->capital || mention->brand > FAINT_BRAND) &&
                 text_spells(server->aliases, mention->word))
            brand = MAX(brand, MAX(mention->brand, mention->capital * PERHAPS));
    }
    return MAX(matched / MAX(prefix_words, 1), brand);
}

float *naming_measure(const Phrase *phrase, const Scope *scope) {
    float *namings = g_new0(float, scope->count + 1);
    size_t by_id = scope->count;
    g_autofree bool *maybe = g_new0(bool, scope->count + 1);
    if (*phrase->prefix)
        merged_mark_named(scope, phrase->prefix, maybe);
    for (guint i = 0; i < phrase->mentions->len; i++)
        merged_mark_named(scope, g_array_index(phrase->mentions, Mention, i).word, maybe);
    for (size_t s = 0; s < scope->count; s++) {
        if (!maybe[s])
            continue;
        namings[s] = naming_of(phrase, scope->servers[s]);
        g_autofree char *id = namings[s] == 1 ? words_joined(scope->servers[s]->spec->id) : NULL;
        if (id && g_str_equal(id, phrase->prefix))
            by_id = s;
    }
    /* An id is the user's own word, so no server can take its place by claiming the name. */
    for (size_t s = 0; by_id < scope->count && s < scope->count; s++)
        namings[s] = s == by_id ? 1 : MIN(namings[s], PERHAPS);
    return namings;
}

bool phrase_names_server(const Phrase *phrase, const Server *server) {
    g_autofree char *id = words_joined(server->spec->id);
    return naming_of(phrase, server) > PERHAPS || text_spells(phrase->text, id);
}

bool server_knows(const Server *server, const Mention *mention) {
    return text_spells(server->aliases, mention->word) ||
           index_mentions(server->listing->index, mention->term);
}
