#include "router/candidates.h"

#include "base/text.h"
#include "catalog/merged.h"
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

const Posting *candidate_use(const Candidate *self, Term term) {
    return postings_of_tool(index_postings(candidate_index(self), term), candidate_place(self));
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

/* The first stage's score for every tool in scope. */
typedef struct {
    Scan *scans;    /* for each server */
    size_t *firsts; /* for each server, where its tools' scores begin; and then their end */
    float *scores;
    float *shares; /* for each server, how much BM25 counts */
} Scores;

static Scores scores_new(const Scope *scope) {
    Scores self = {merged_scans(scope), g_new(size_t, scope->count + 1),
                   .shares = g_new0(float, scope->count + 1)};
    size_t tools = 0;
    for (size_t s = 0; s < scope->count; s++) {
        self.firsts[s] = tools;
        tools += self.scans[s].tools;
    }
    self.firsts[scope->count] = tools;
    self.scores = g_new0(float, tools + 1);
    return self;
}

static void scores_clear(Scores *self) {
    g_free(self->scans);
    g_free(self->firsts);
    g_free(self->scores);
    g_free(self->shares);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scores, scores_clear)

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

static float naming_at(const Search *search, size_t server_place) {
    return MAX(search->namings[server_place], search->request_namings[server_place] / 2);
}

static void score_meaning(const Scope *scope, Search *search, Scores *all) {
    Vector vector = blend(search->phrase, search->request);
    for (size_t s = 0; s < scope->count; s++) {
        const Scan *scan = &all->scans[s];
        bool compares = scan_compares(scan, vector);
        bool dense = compares && !search->phrase->other_script;
        search->sparse_only |= scan->tools && !compares;
        all->shares[s] = dense ? BM25_SHARE : BM25_SHARE_ALONE;
        if (!dense)
            continue;
        float *scores = all->scores + all->firsts[s];
        scan_cosines(scan, vector, scores);
        for (size_t i = 0; i < scan->tools; i++)
            scores[i] += NAMING_BONUS * naming_at(search, s) - COSINE_FLOOR;
    }
    g_free((void *)vector.values);
}

static void score_spelling(const Scope *scope, const Search *search, Scores *all) {
    g_autoptr(GArray) uses = merged_uses(scope, search->phrase->spelling);
    for (guint i = 0; i < uses->len; i++) {
        Use use = g_array_index(uses, Use, i);
        all->scores[all->firsts[use.server] + use.tool] += 1 + naming_at(search, use.server); /* > a cosine */
    }
}

/* Sets the terms' rarity on the way. */
static void score_words(const Scope *scope, Search *search, Scores *all) {
    /* A small catalog says little of which words are rare, so it is padded with tools that lack them all. */
    float tools = (float)MAX(all->firsts[scope->count], 100);
    for (guint t = 0; t < search->phrase->terms->len; t++) {
        Term term = g_array_index(search->phrase->terms, Term, t);
        g_autoptr(GArray) uses = merged_uses(scope, term);
        search->rarity[t] = logf(1 + (tools - (float)uses->len + 0.5F) / ((float)uses->len + 0.5F)) /
                            (term_is_lone_character(term) ? 2.0F : 1.0F);
        for (guint i = 0; i < uses->len; i++) {
            Use use = g_array_index(uses, Use, i);
            all->scores[all->firsts[use.server] + use.tool] +=
                search->rarity[t] * all->shares[use.server] * use.weight;
        }
    }
}

static void shortlist(const Gathering *self, const Scores *all) {
    Best usable = {.capacity = SHORT_LIST};
    Best unusable = {.capacity = UNUSABLE_LIST};
    for (size_t s = 0; s < self->scope->count; s++) {
        for (size_t at = all->firsts[s]; at < all->firsts[s + 1]; at++) {
            Candidate candidate;
            if (all->scores[at] <= best_bar(&usable) ||
                !describe(self, s, &self->scope->servers[s]->listing->tools[at - all->firsts[s]], &candidate))
                continue;
            candidate.retrieval = all->scores[at];
            best_offer(candidate_is_usable(&candidate) ? &usable : &unusable, &candidate);
        }
    }
    g_array_append_vals(self->search->candidates, usable.items, usable.count);
    g_array_append_vals(self->search->candidates, unusable.items, unusable.count);
}

typedef struct {
    const Server *server;
    const Tool *tool;
} Bearer;

/* The tool that has `name` as its id, or else those of any server that have it as their name. */
static GArray *bearers_of(const Scope *scope, const char *name) {
    GArray *bearers = g_array_new(FALSE, FALSE, sizeof(Bearer));
    Bearer bearer;
    bearer.tool = scope_tool(scope, name, &bearer.server);
    if (bearer.tool)
        return g_array_append_val(bearers, bearer);
    g_autoptr(GArray) uses = merged_uses(scope, term_of_spelling(name));
    for (guint i = 0; i < uses->len; i++) {
        Use use = g_array_index(uses, Use, i);
        bearer = (Bearer){scope->servers[use.server], &scope->servers[use.server]->listing->tools[use.tool]};
        if (g_str_equal(bearer.tool->name, name) && !server_policy(bearer.server, bearer.tool)->hidden)
            g_array_append_val(bearers, bearer);
    }
    return bearers;
}

/* Returns how many it marked. */
static size_t enlist_named(const Gathering *self, const char *name) {
    g_autoptr(GArray) bearers = bearers_of(self->scope, name);
    size_t count = 0;
    for (guint i = 0; i < bearers->len && count < MAX_NAMED; i++) {
        Bearer bearer = g_array_index(bearers, Bearer, i);
        Candidate *candidate = enlist(self, bearer.server, bearer.tool);
        if (candidate) {
            candidate->named = true;
            count++;
        }
    }
    return count;
}

bool is_tool_name(const Scope *scope, const char *text) {
    g_autoptr(GArray) bearers = bearers_of(scope, text);
    return bearers->len;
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

Search *search_new(const Scope *scope, const Query *query, const Phrase *phrase, const Phrase *request,
                   const float *request_namings) {
    Search *search = g_new(Search, 1);
    *search = (Search){.phrase = phrase,
                       .request = request,
                       .namings = naming_measure(phrase, scope),
                       .request_namings = request_namings,
                       .rarity = g_new(float, phrase->terms->len + 1),
                       .candidates = g_array_new(FALSE, FALSE, sizeof(Candidate))};
    g_autoptr(GHashTable) excluded = g_hash_table_new(NULL, NULL);
    for (char *const *id = query->exclude; id && *id; id++) {
        const Server *server = NULL;
        g_hash_table_add(excluded, (void *)scope_tool(scope, *id, &server));
    }
    Gathering gathering = {scope, query, search, excluded};
    g_auto(Scores) scores = scores_new(scope);
    search->exact = enlist_named(&gathering, phrase->text) > 0;
    if (!search->exact)
        score_meaning(scope, search, &scores);
    score_words(scope, search, &scores);
    if (!search->exact) {
        score_spelling(scope, search, &scores);
        shortlist(&gathering, &scores);
        enlist_identifiers(&gathering);
        enlist_advised(&gathering);
    }
    return search;
}

void search_free(Search *self) {
    g_free(self->rarity);
    g_free(self->namings);
    g_array_unref(self->candidates);
    g_free(self);
}
