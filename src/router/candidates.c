#include "router/candidates.h"

#include "base/text.h"
#include "router/naming.h"

#include <math.h>
#include <string.h>

enum { SHORT_LIST = 20, UNUSABLE_LIST = 6, MAX_NAMED = 8, MAX_IDENTIFIERS = 16 };
#define BM25_SHARE 0.008F      /* beside a cosine */
#define BM25_SHARE_ALONE 0.04F /* in place of one */
#define REQUEST_SHARE 0.3F     /* of the vector that is scanned for */
#define NAMING_BONUS 0.15F
#define COSINE_FLOOR 0.1F /* below it a tool is not even on the topic */

typedef struct {
    const Scope *scope;
    const Query *query;
    Search *search;
    GHashTable *excluded; /* of Tool */
} Gathering;

Candidate *search_candidate(const Search *self, size_t index) {
    return &g_array_index(self->candidates, Candidate, index);
}

static int by_fit(const void *a, const void *b) {
    float first = ((const Candidate *)a)->fit;
    float second = ((const Candidate *)b)->fit;
    return (first < second) - (first > second);
}

void search_sort(Search *self) {
    /* Tools that bear the name asked for are equally right, and their fits differ only by rounding, which
     * varies with the processor. So they stay in the catalog's order. */
    if (!self->exact)
        g_array_sort(self->candidates, by_fit); /* stable */
}

bool candidate_is_usable(const Candidate *self) {
    return self->access <= ACCESS_NEEDS_FLAG && self->reach == REACH_OK;
}

const Index *candidate_index(const Candidate *self) {
    return self->server->listing->index;
}

size_t candidate_place(const Candidate *self) {
    return self->tool - self->server->listing->tools;
}

Reach query_reach(const Query *query, const Server *server) {
    if (query->surroundings.reach)
        return query->surroundings.reach(server, query->surroundings.data);
    return server->listing ? REACH_OK : server->pending ? REACH_STARTING : REACH_DOWN;
}

static const Index *index_of(const Server *server) {
    return server->listing ? server->listing->index : NULL;
}

/* False for a tool that must not be mentioned. */
static bool describe(const Gathering *self, size_t server_place, const Tool *tool, Candidate *out) {
    const Server *server = self->scope->servers[server_place];
    *out = (Candidate){.server = server,
                       .server_place = server_place,
                       .tool = tool,
                       .access = gate_access(self->scope, server, tool, self->query->flags)};
    if (out->access == ACCESS_HIDDEN || !index_of(server) || g_hash_table_contains(self->excluded, tool))
        return false;
    out->reach = query_reach(self->query, server);
    out->dense = index_compares(index_of(server), self->search->phrase->vector);
    return true;
}

/* Finds or adds a candidate, whatever its score. NULL if it must not be mentioned. */
static Candidate *enlist(const Gathering *self, const Server *server, const Tool *tool) {
    GArray *list = self->search->candidates;
    for (guint i = 0; i < list->len; i++)
        if (search_candidate(self->search, i)->tool == tool)
            return search_candidate(self->search, i);
    size_t place = 0;
    while (self->scope->servers[place] != server)
        place++;
    Candidate candidate;
    if (!describe(self, place, tool, &candidate))
        return NULL;
    g_array_append_val(list, candidate);
    return search_candidate(self->search, list->len - 1);
}

/* The best so far, in falling order. Among equals the earlier in the catalog stays ahead. */
typedef struct {
    Candidate items[SHORT_LIST];
    size_t count, capacity;
} Best;

static float best_bar(const Best *self) {
    return self->count < self->capacity ? 0 : self->items[self->count - 1].retrieval;
}

static void best_offer(Best *self, const Candidate *candidate) {
    if (candidate->retrieval <= best_bar(self))
        return;
    size_t at = MIN(self->count, self->capacity - 1);
    for (; at > 0 && self->items[at - 1].retrieval < candidate->retrieval; at--)
        self->items[at] = self->items[at - 1];
    self->items[at] = *candidate;
    self->count = MIN(self->count + 1, self->capacity);
}

/* Looks every term up in every listing, and sets the terms' rarity. Gives [servers, terms]. */
static Postings *look_up(const Scope *scope, Search *search) {
    const GArray *terms = search->phrase->terms;
    Postings *found = g_new0(Postings, scope->count * terms->len + 1);
    search->rarity = g_new0(float, terms->len + 1);
    float tools = 0;
    for (size_t s = 0; s < scope->count; s++) {
        const Index *index = index_of(scope->servers[s]);
        tools += index ? (float)scope->servers[s]->listing->count : 0;
        for (guint t = 0; index && t < terms->len; t++) {
            found[s * terms->len + t] = index_postings(index, g_array_index(terms, Term, t));
            search->rarity[t] += (float)found[s * terms->len + t].count;
        }
    }
    /* A small catalog says little of which words are rare, so it is padded with tools that lack them all. */
    tools = MAX(tools, 100);
    for (guint t = 0; t < terms->len; t++)
        search->rarity[t] = logf(1 + (tools - search->rarity[t] + 0.5F) / (search->rarity[t] + 0.5F)) /
                            (term_is_lone_character(g_array_index(terms, Term, t)) ? 2.0F : 1.0F);
    return found;
}

/* A step says what to do and its request says to what. One scan serves both. The values are for g_free(). */
static Vector blend(const Phrase *phrase, const Phrase *request) {
    if (!phrase->width)
        return (Vector){0};
    g_autofree float *sum = g_new(float, phrase->width);
    for (size_t i = 0; i < phrase->width; i++)
        sum[i] = phrase->unit[i] + (request->foreign ? 0 : REQUEST_SHARE * request->unit[i]);
    int8_t *values = g_malloc(phrase->vector.width);
    return (Vector){values, phrase->vector.width, dense_quantize(sum, phrase->width, values)};
}

static void score_listing(Search *search, Vector vector, const Listing *listing, float naming,
                          const Postings *found, float *scores) {
    const Phrase *phrase = search->phrase;
    search->sparse_only |= !index_compares(listing->index, vector);
    bool dense = index_compares(listing->index, vector) && !phrase->other_script;
    if (dense)
        index_scan(listing->index, vector, scores);
    for (size_t i = 0; i < listing->count; i++)
        scores[i] = dense ? scores[i] - COSINE_FLOOR + NAMING_BONUS * naming : 0;
    Postings spelled = index_postings(listing->index, phrase->spelling);
    for (size_t i = 0; i < spelled.count; i++)
        scores[spelled.items[i].tool] += 1 + naming; /* more than any cosine */
    for (guint t = 0; t < phrase->terms->len; t++) {
        float share = search->rarity[t] * (dense ? BM25_SHARE : BM25_SHARE_ALONE);
        for (size_t i = 0; i < found[t].count; i++)
            scores[found[t].items[i].tool] += share * found[t].items[i].weight;
    }
}

static void retrieve(const Gathering *self, const Postings *found) {
    Best usable = {.capacity = SHORT_LIST};
    Best unusable = {.capacity = UNUSABLE_LIST};
    g_autoptr(GArray) scores = g_array_new(FALSE, FALSE, sizeof(float));
    Search *search = self->search;
    Vector vector = blend(search->phrase, search->request);
    for (size_t s = 0; s < self->scope->count; s++) {
        const Server *server = self->scope->servers[s];
        if (!index_of(server) || !server->listing->count)
            continue;
        float *score = &g_array_index(g_array_set_size(scores, server->listing->count), float, 0);
        float naming = MAX(search->namings[s], search->request_namings[s] / 2);
        score_listing(search, vector, server->listing, naming, found + s * search->phrase->terms->len, score);
        for (size_t i = 0; i < server->listing->count; i++) {
            Candidate candidate;
            if (score[i] <= best_bar(&usable) || !describe(self, s, &server->listing->tools[i], &candidate))
                continue;
            candidate.retrieval = score[i];
            best_offer(candidate_is_usable(&candidate) ? &usable : &unusable, &candidate);
        }
    }
    g_free((void *)vector.values);
    g_array_append_vals(self->search->candidates, usable.items, usable.count);
    g_array_append_vals(self->search->candidates, unusable.items, unusable.count);
}

/* `name` is a tool's id, or the name of a tool on any server. Returns how many it marked. */
static size_t enlist_named(const Gathering *self, const char *name) {
    const Server *owner = NULL;
    const Tool *by_id = scope_tool(self->scope, name, &owner);
    size_t count = 0;
    for (size_t s = 0; s < self->scope->count && count < MAX_NAMED; s++) {
        const Server *server = self->scope->servers[s];
        if (!server->listing || (by_id && server != owner))
            continue;
        const Tool *tool = by_id ? by_id : listing_find(server->listing, name);
        Candidate *candidate = tool ? enlist(self, server, tool) : NULL;
        if (candidate) {
            candidate->named = true;
            count++;
        }
    }
    return count;
}

bool is_tool_name(const Scope *scope, const char *text) {
    const Server *server = NULL;
    bool found = scope_tool(scope, text, &server) != NULL;
    for (size_t s = 0; s < scope->count && !found; s++) {
        server = scope->servers[s];
        const Tool *tool = server->listing ? listing_find(server->listing, text) : NULL;
        found = tool && !server_policy(server, tool)->hidden;
    }
    return found;
}

/* "search" in a sentence is a word, but `search_code` or `searchCode` can only be a name. */
static bool is_identifier(const char *word) {
    for (const char *at = word; at[0] && at[1]; at++)
        if (strchr("_-.", at[0]) || (g_ascii_islower(at[0]) && g_ascii_isupper(at[1])))
            return true;
    return false;
}

static void enlist_identifiers(const Gathering *self) {
    const Phrase *phrase = self->search->phrase;
    if (phrase->body != phrase->text)
        enlist_named(self, phrase->body);
    g_auto(GStrv) words = g_strsplit_set(phrase->body, " \t\r\n,;:!?()[]`'\"", -1);
    size_t tried = 0;
    for (char **word = words; *word && tried < MAX_IDENTIFIERS; word++) {
        if (g_str_has_suffix(*word, "."))
            (*word)[strlen(*word) - 1] = '\0';
        if (!is_identifier(*word))
            continue;
        enlist_named(self, *word);
        tried++;
    }
}

static void enlist_advised(const Gathering *self) {
    const Adviser *adviser = &self->query->adviser;
    const char *ids[MAX_SUGGESTED];
    size_t count = adviser->suggest ? adviser->suggest(self->search, ids, adviser->data) : 0;
    for (size_t i = 0; i < count; i++) {
        const Server *server = NULL;
        const Tool *tool = scope_tool(self->scope, ids[i], &server);
        if (tool)
            enlist(self, server, tool);
    }
}

Search *search_new(const Scope *scope, const Query *query, const Phrase *phrase, const Phrase *request) {
    Search *search = g_new(Search, 1);
    *search = (Search){.phrase = phrase,
                       .request = request,
                       .namings = naming_measure(phrase, scope),
                       .request_namings = naming_measure(request, scope),
                       .candidates = g_array_new(FALSE, FALSE, sizeof(Candidate))};
    g_autoptr(GHashTable) excluded = g_hash_table_new(NULL, NULL);
    for (char *const *id = query->exclude; id && *id; id++) {
        const Server *server = NULL;
        g_hash_table_add(excluded, (void *)scope_tool(scope, *id, &server));
    }
    Gathering gathering = {scope, query, search, excluded};
    g_autofree Postings *found = look_up(scope, search);
    search->exact = enlist_named(&gathering, phrase->text) > 0;
    if (!search->exact) {
        retrieve(&gathering, found);
        enlist_identifiers(&gathering);
        enlist_advised(&gathering);
    }
    return search;
}

void search_free(Search *self) {
    g_free(self->rarity);
    g_free(self->namings);
    g_free(self->request_namings);
    g_array_unref(self->candidates);
    g_free(self);
}
