#include "router/answer/overview.h"

#include "base/text.h"
#include "catalog/merged.h"
#include "router/answer/notes.h"
#include "router/candidates.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_QUESTION_BYTES = 200, PAGE_BYTES = 5000, MAX_NAME_CHARS = 200, MAX_PAGE = 100000 };

typedef enum { ASKS_FOR_A_JOB, ASKS_BY_NAME, ASKS_WHAT_EXISTS } Asking;

/* Each is a way to ask for a list, and none is a thing that servers list: "functions" and "actions" are. */
static bool is_filler(const char *word) {
    return word_is_stop(word) ||
           g_strv_contains(NAMES("all", "access", "available", "connected", "currently", "describe",
                                 "discover", "enumerate", "every", "everything", "exist", "expose", "exposes",
                                 "find", "get", "give", "got", "help", "here", "kind", "kinds", "list", "mcp",
                                 "offer", "offered", "offers", "provide", "provided", "provides", "see",
                                 "server", "servers", "show", "support", "supported", "supports",
                                 "switchboard", "tell", "use", "using", "whats"),
                           word);
}

/* How many of `words` spell the name, from the first on. "MCP" and "server" in a name are seldom said. */
static size_t match_name(char *const *words, const char *name) {
    g_auto(GStrv) parts = words_split(name ? name : "");
    size_t count = 0;
    for (char **part = parts; *part; part++) {
        if (words[count] && g_str_equal(words[count], *part))
            count++;
        else if (!g_strv_contains(NAMES("mcp", "server"), *part))
            return 0;
    }
    return count;
}

/* The same for any name that a step could use. "GitHub" comes as two words. */
static size_t match_alias(char *const *words, const Server *server) {
    g_autofree char *pair = words[1] ? g_strconcat(words[0], words[1], NULL) : NULL;
    bool joined = pair && strcasestr(server->aliases, pair) && text_spells(server->aliases, pair);
    return joined ? 2 : text_spells(server->aliases, words[0]);
}

/* Twice the number of words that name the server, and one more if they are its id, which wins a tie. */
static size_t match_server(char *const *words, const Server *server, bool by_alias) {
    Product product = server->listing ? server->listing->product : (Product){0};
    size_t own = match_name(words, server->spec->id);
    size_t other = MAX(match_name(words, product.name), match_name(words, product.title));
    other = MAX(other, by_alias ? match_alias(words, server) : 0);
    return own && own >= other ? 2 * own + 1 : 2 * other;
}

/* Adds the servers whose name starts `words`. Gives that name's length. */
static size_t take_servers(const Scope *scope, char *const *words, bool by_alias, GPtrArray *servers) {
    size_t strongest = 0;
    g_autoptr(GPtrArray) best = g_ptr_array_new();
    g_autofree bool *maybe = g_new0(bool, scope->count + 1);
    merged_mark_named(scope, words[0], maybe);
    for (size_t s = 0; s < scope->count; s++) {
        size_t match = maybe[s] ? match_server(words, scope->servers[s], by_alias) : 0;
        if (match > strongest)
            g_ptr_array_set_size(best, 0);
        strongest = MAX(strongest, match);
        if (match && match == strongest)
            g_ptr_array_add(best, (void *)scope->servers[s]);
    }
    for (guint i = 0; i < best->len; i++)
        if (!g_ptr_array_find(servers, best->pdata[i], NULL))
            g_ptr_array_add(servers, best->pdata[i]);
    return strongest / 2;
}

static bool asks_what_exists(char *const *words) {
    return list_has(words, "tools") || list_has(words, "capabilities") ||
           (list_has(words, "what") && list_has(words, "do") &&
            (list_has(words, "can") || list_has(words, "does"))) ||
           (list_has(words, "servers") && (list_has(words, "connected") || list_has(words, "mcp")));
}

/* Any word that is neither a server's name nor part of the question makes the text a job to search for. */
static Asking read_text(Overview *self, const Scope *scope, const char *text) {
    if (strnlen(text, MAX_QUESTION_BYTES) == MAX_QUESTION_BYTES)
        return ASKS_FOR_A_JOB;
    g_auto(GStrv) words = words_split(text);
    g_autoptr(GPtrArray) servers = g_ptr_array_new();
    bool question = asks_what_exists(words);
    guint64 page = self->page;
    for (char **word = words; *word;) {
        size_t length = 0;
        if (g_str_equal(*word, "page") && word[1] &&
            g_ascii_string_to_unsigned(word[1], 10, 1, MAX_PAGE, &page, NULL))
            length = 2;
        else if (question && (is_filler(*word) || g_strv_contains(NAMES("tools", "capabilities"), *word)))
            length = MAX(1, word_is_stop(*word) || g_strv_contains(NAMES("mcp", "server"), *word)
                                ? 0
                                : take_servers(scope, word, false, servers));
        else /* A job may well be made of aliases, as "browser fetch" is, so only a lone one counts. */
            length = take_servers(scope, word, question || word == words, servers);
        if (!length)
            return ASKS_FOR_A_JOB;
        word += length;
    }
    if (!question && !servers->len)
        return ASKS_FOR_A_JOB;
    self->page = (guint)page;
    for (guint i = 0; i < servers->len; i++)
        if (!g_ptr_array_find(self->servers, servers->pdata[i], NULL))
            g_ptr_array_add(self->servers, servers->pdata[i]);
    return question ? ASKS_WHAT_EXISTS : ASKS_BY_NAME;
}

static bool has_tool_about_tools(const Server *server) {
    for (size_t i = 0; server->listing && i < server->listing->count; i++)
        if (strcasestr(server->listing->tools[i].name, "tools") ||
            strcasestr(server->listing->tools[i].name, "capabilities"))
            return true;
    return false;
}

Overview *overview_asked(const Scope *scope, const Query *query) {
    g_autoptr(Overview) self = g_new(Overview, 1);
    *self = (Overview){.servers = g_ptr_array_new(), .page = 1};
    bool blank = text_is_blank(query->request);
    Asking request = blank ? ASKS_BY_NAME : read_text(self, scope, query->request);
    /* A step that is only a name says which service does the request; it asks for no list by itself. */
    Asking steps = query->steps && *query->steps ? ASKS_WHAT_EXISTS : ASKS_BY_NAME;
    for (char *const *step = query->steps; step && *step && steps; step++) {
        Asking own = read_text(self, scope, *step);
        steps = MIN(steps, own);
    }
    bool by_name = request && steps && self->servers->len;
    if (!by_name && request != ASKS_WHAT_EXISTS && steps != ASKS_WHAT_EXISTS)
        return NULL;
    self->named = self->servers->len > 0;
    self->ambiguous = !blank && is_tool_name(scope, query->request);
    for (size_t s = 0; !self->named && s < scope->count; s++)
        g_ptr_array_add(self->servers, (void *)scope->servers[s]);
    for (guint i = 0; MAX(request, steps) == ASKS_WHAT_EXISTS && i < self->servers->len; i++)
        self->ambiguous |=
            (self->named || request != ASKS_WHAT_EXISTS) && has_tool_about_tools(self->servers->pdata[i]);
    return g_steal_pointer(&self);
}

void overview_free(Overview *self) {
    g_ptr_array_unref(self->servers);
    g_free(self);
}

/* Every page is laid out to learn how many there are, and only the wanted one is kept. */
typedef struct {
    guint wanted, page;
    size_t used;        /* of the page in hand */
    const Server *open; /* whose names are being written on it */
    GString *text;
} Pager;

static void pager_add(Pager *self, const Server *server, const char *name) {
    if (self->used > PAGE_BYTES)
        *self = (Pager){.wanted = self->wanted, .page = self->page + 1, .text = self->text};
    g_autofree char *brief = text_flatten(name, MAX_NAME_CHARS);
    g_autofree char *item = self->open == server
                                ? g_strconcat(", ", brief, NULL)
                                : g_strconcat(self->open ? ". " : "", server->spec->id, ": ", brief, NULL);
    self->open = server;
    self->used += strlen(item);
    if (self->page == self->wanted)
        g_string_append(self->text, item);
}

static void page_server(Pager *pager, const Scope *scope, const Query *query, const Server *server) {
    static const char *const states[] = {
        [REACH_STARTING] = "(starting)", [REACH_DOWN] = "(down)", [REACH_SIGN_IN] = "(needs sign-in)"};
    Reach reach = query_reach(query, server);
    size_t shown = 0;
    for (size_t i = 0; reach == REACH_OK && server->listing && i < server->listing->count; i++)
        if (gate_access(scope, server, &server->listing->tools[i], (Flags){0}) <= ACCESS_NEEDS_FLAG) {
            pager_add(pager, server, server->listing->tools[i].name);
            shown++;
        }
    if (!shown)
        pager_add(pager, server, reach == REACH_OK ? "(no tools)" : states[reach]);
}

void overview_write(const Overview *self, const Scope *scope, const Query *query, GString *note) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) names = g_string_new(NULL);
    Pager pager = {.wanted = self->page, .page = 1, .text = text};
    for (guint i = 0; i < self->servers->len; i++) {
        const Server *server = self->servers->pdata[i];
        page_server(&pager, scope, query, server);
        if (self->named)
            g_string_append_printf(names, "%s ", server->spec->id);
    }
    if (!scope->count)
        note_add(note, "No servers are connected.");
    else if (!text->len)
        note_add(note, "There is no page %u: the last is page %u.", self->page, pager.page);
    else
        note_add(note, "Tools by server. %s. Search for SERVER.TOOL to get one's schema.", text->str);
    if (self->page < pager.page)
        note_add(note, "This is page %u of %u. For the next, search for \"%spage %u\".", self->page,
                 pager.page, self->named ? names->str : "all tools ", self->page + 1);
    for (guint i = 0; self->named && i < self->servers->len; i++)
        notes_write_server(note, query, self->servers->pdata[i]);
}
