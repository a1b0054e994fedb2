#include "eval/bm25_baseline.h"

#include <libstemmer.h>
#include <math.h>
#include <string.h>

#define K1 1.2
#define B 0.75

typedef struct {
    const char *id;
    size_t words;
} Entry;

typedef struct {
    guint entry, count;
} Posting;

struct Bm25Baseline {
    struct sb_stemmer *stemmer;
    GArray *entries;      /* of Entry */
    GHashTable *postings; /* stem to GArray of Posting */
    size_t words;
};

static GStrv stems_of(Bm25Baseline *self, const char *text) {
    g_autoptr(GString) spaced = g_string_new(NULL);
    for (const char *c = text; *c; c++) {
        g_string_append_c(spaced, *c);
        if (g_ascii_islower(c[0]) && g_ascii_isupper(c[1]))
            g_string_append_c(spaced, ' ');
    }
    GStrv words = g_str_tokenize_and_fold(spaced->str, NULL, NULL);
    for (char **word = words; *word; word++) {
        const sb_symbol *stem = sb_stemmer_stem(self->stemmer, (sb_symbol *)*word, (int)strlen(*word));
        g_free(*word);
        *word = g_strndup((const char *)stem, (gsize)sb_stemmer_length(self->stemmer));
    }
    return words;
}

static void add_tool(Bm25Baseline *self, const Tool *tool) {
    g_autofree char *text = g_strjoin(" ", tool->id, tool->description, NULL);
    g_auto(GStrv) stems = stems_of(self, text);
    Posting fresh = {self->entries->len, 0};
    for (char **stem = stems; *stem; stem++) {
        GArray *list = g_hash_table_lookup(self->postings, *stem);
        if (!list) {
            list = g_array_new(FALSE, FALSE, sizeof(Posting));
            g_hash_table_insert(self->postings, g_strdup(*stem), list);
        }
        if (list->len == 0 || g_array_index(list, Posting, list->len - 1).entry != fresh.entry)
            g_array_append_val(list, fresh);
        g_array_index(list, Posting, list->len - 1).count++;
    }
    Entry entry = {tool->id, g_strv_length(stems)};
    g_array_append_val(self->entries, entry);
    self->words += entry.words;
}

Bm25Baseline *bm25_baseline_new(const Scope *scope) {
    Bm25Baseline *self = g_new0(Bm25Baseline, 1);
    self->stemmer = sb_stemmer_new("english", "UTF_8");
    self->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    self->postings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    for (size_t s = 0; s < scope->count; s++)
        for (size_t t = 0; t < scope->servers[s]->listing->count; t++)
            add_tool(self, &scope->servers[s]->listing->tools[t]);
    return self;
}

void bm25_baseline_free(Bm25Baseline *self) {
    g_hash_table_unref(self->postings);
    g_array_unref(self->entries);
    sb_stemmer_delete(self->stemmer);
    g_free(self);
}

static double *score(Bm25Baseline *self, const char *text) {
    double total = self->entries->len, *scores = g_new0(double, self->entries->len + 1);
    g_auto(GStrv) stems = stems_of(self, text);
    for (char **stem = stems; *stem; stem++) {
        const GArray *list = g_hash_table_lookup(self->postings, *stem);
        for (guint i = 0; list && i < list->len; i++) {
            Posting posting = g_array_index(list, Posting, i);
            double rarity = log(1 + (total - list->len + 0.5) / (list->len + 0.5));
            double length = (double)g_array_index(self->entries, Entry, posting.entry).words * total /
                            (double)self->words;
            scores[posting.entry] +=
                rarity * posting.count * (K1 + 1) / (posting.count + K1 * (1 - B + B * length));
        }
    }
    return scores;
}

/* The best tool that has not been taken from these scores yet; NULL when no other matches. */
static const char *take_best(const Bm25Baseline *self, double *scores) {
    guint best = 0;
    for (guint i = 1; i < self->entries->len; i++)
        best = scores[i] > scores[best] ? i : best;
    if (scores[best] <= 0)
        return NULL;
    scores[best] = 0;
    return g_array_index(self->entries, Entry, best).id;
}

EvalResult bm25_baseline_search(Bm25Baseline *self, char *request, char *const *steps) {
    char *const alone[] = {request, NULL};
    g_autoptr(GPtrArray) scores = g_ptr_array_new_with_free_func(g_free);
    for (char *const *text = steps && *steps ? steps : alone; *text; text++)
        g_ptr_array_add(scores, score(self, *text));

    /* The ranking has each step's best, then each one's second best, and so on. */
    EvalResult result = {0};
    g_autoptr(GPtrArray) ranking = g_ptr_array_new_null_terminated(EVAL_RANKED, NULL, TRUE);
    for (size_t round = 0; round < EVAL_RANKED; round++) {
        for (guint i = 0; i < scores->len; i++) {
            const char *id = take_best(self, scores->pdata[i]);
            if (id && !g_ptr_array_find(ranking, id, NULL))
                g_ptr_array_add(ranking, (gpointer)id);
        }
        if (round == 0)
            result.tools = g_strdupv((char **)ranking->pdata);
    }
    result.ranking = g_strdupv((char **)ranking->pdata);
    return result;
}
