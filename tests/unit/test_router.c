/* Searches with the shipped models, over a small catalog. */
#include "base/text.h"
#include "router/answer/render.h"
#include "router/candidates.h"
#include "support/scope_fixture.h"

#include <string.h>

typedef struct {
    const char *path, *request;
    const char *steps; /* between bars; NULL for none */
    const char *tools; /* the ids expected, between spaces; `?` is any character */
    const char *says;  /* part of the note or question */
    const char *down, *exclude, *advised;
    float advice;
    bool clarify, widen, destructive, no_vectors;
} Case;

static const Case cases[] = {
    {"step", "tell #ops we are done", "zulip: post a message to a channel", .tools = "zulip.send_message"},
    {"steps-keep-their-order", "announce it once merged",
     "gitea: merge a pull request|zulip: post a message|gitea: merge a pull request",
     .tools = "gitea.merge_pull_request zulip.send_message"},
    {"bare", "Rename notes.txt to todo.txt", .tools = "files.move_file"},
    {"bare-is-split", "Merge pull request 12 and then send a message to the ops channel",
     .tools = "gitea.merge_pull_request zulip.send_message"},
    {"bare-is-reordered", "Send a message to the ops channel after you merge pull request 12",
     .tools = "gitea.merge_pull_request zulip.send_message"},
    {"no-such-action", "drop the old branch", "gitea: delete a branch", "", .says = "find_more_tools"},
    {"no-such-service", "tell #ops on Discord", "discord: send a message to a channel", "",
     .says = "nearest:\n- zulip.send_message("},
    {"one-step-unserved", "file it and book a flight", "gitea: create an issue|travel: book a flight",
     "gitea.create_issue", .says = "No tool fits \"travel: book a flight\""},
    {"chat", "Why is the sky blue?", .tools = "", .says = "No tool fits"},
    {"vague", "do the thing from before", .tools = "", .clarify = true},
    {"empty-steps-ask", "sort it out for Dana", "", "", .clarify = true},
    {"empty-steps-but-plain", "merge pull request 12", "", .tools = "gitea.merge_pull_request"},
    {"foreign", "Забронируй столик в ресторане на вечер", .tools = "", .says = "English"},
    {"by-id", "files.read_file", .tools = "files.read_file"},
    {"by-shared-name", "search", .tools = "north.search south.search"},
    {"name-in-a-sentence", "use flip_coin to settle this", .tools = "toys.flip_coin"},
    {"identifier-as-words", "upload_attachment", .tools = "files.start_task_attachment_upload"},
    {"successor-wins", "show a.txt", "files: read a file", .tools = "files.read_text"},
    {"old-way-wanted", "read a.txt with the deprecated reader", "files: read a file",
     .tools = "files.read_file"},
    {"one-of-two-twins", "look up otters", "search the web", .tools = "?????.search"},
    {"other-healthy-twin", "look up otters", "search the web", "north.search", .down = "south"},
    {"more-excludes-the-other", "look up otters", "search the web", "north.search", .exclude = "south.search",
     .widen = true},
    {"healthy-twin", "look up otters", "search the web", "south.search", .down = "north"},
    {"down-with-no-twin", "tell #ops", "zulip: send a message", "", .says = "zulip is down. Retrying.",
     .down = "zulip"},
    {"never-listed", "pay it", "ledger: pay an invoice", "", .says = "ledger is down"},
    {"gated", "remove a.txt", "files: delete a file", "files.delete_file", .says = "needs allow_destructive"},
    {"allowed", "remove a.txt", "files: delete a file", "files.delete_file", .destructive = true},
    {"hidden", "gitea.list_issues", .tools = NULL},
    {"more-excludes", "look up otters", "search the web", "south.search", .exclude = "north.search",
     .widen = true},
    {"more-then-asks", "bake bread", "oven: preheat to a temperature", "", .clarify = true, .widen = true},
    {"advice-for", "heads or tails on lunch", "decide at random", "toys.flip_coin",
     .advised = "toys.flip_coin", .advice = 1},
    {"advice-against", "look up otters", "search the web", "south.search", .advised = "north.search",
     .advice = -1},
    {"advice-obeys-gates", "tidy up", "files: tidy a file away", "files.delete_file",
     .says = "needs allow_destructive", .advised = "files.delete_file", .advice = 1},
    {"words-alone", "merge the pull request", .tools = "gitea.merge_pull_request", .no_vectors = true},
};

typedef struct {
    const ModelSet *models;
    Router *router;
    Scope *scope, *scope_without_vectors;
} World;

typedef struct {
    const World *world;
    const Case *c;
} Run;

static Reach reach(const Server *server, void *data) {
    const Run *run = data;
    return !server->listing || g_strcmp0(server->spec->id, run->c->down) == 0 ? REACH_DOWN : REACH_OK;
}

static char *missed(G_GNUC_UNUSED const Server *server, G_GNUC_UNUSED Reach state, G_GNUC_UNUSED void *data) {
    return g_strdup("Retrying.");
}

static size_t suggest(G_GNUC_UNUSED const Search *search, const char *ids[MAX_SUGGESTED], void *data) {
    ids[0] = ((const Run *)data)->c->advised;
    return ids[0] != NULL;
}

static void advise(Search *search, void *data) {
    const Case *c = ((const Run *)data)->c;
    for (guint i = 0; i < search->candidates->len; i++) {
        Candidate *candidate = search_candidate(search, i);
        candidate->advice = g_strcmp0(candidate->tool->id, c->advised) == 0 ? 8 * c->advice : 0;
        candidate->fit += candidate->advice;
        candidate->odds += candidate->advice;
    }
    search_sort(search);
}

static char *ids_of(const Answer *answer) {
    GString *ids = g_string_new(NULL);
    for (guint i = 0; i < answer->hits->len; i++)
        g_string_append_printf(ids, "%s%s", i ? " " : "", g_array_index(answer->hits, Hit, i).tool->id);
    return g_string_free(ids, FALSE);
}

static void test_case(gconstpointer data) {
    const Run *run = data;
    const Case *c = run->c;
    g_auto(GStrv) steps = c->steps ? g_strsplit(c->steps, "|", -1) : NULL;
    Query query = {c->request,
                   steps,
                   (char *const *)NAMES(c->exclude),
                   {c->destructive, false},
                   c->widen,
                   .explain = true,
                   .surroundings = {reach, missed, (void *)run},
                   .adviser = {suggest, advise, (void *)run}};
    const Scope *scope = c->no_vectors ? run->world->scope_without_vectors : run->world->scope;
    g_autoptr(Answer) answer = router_find(run->world->router, scope, &query);
    g_autofree char *table = answer_explanation_text(answer);
    g_autofree char *json = answer_json(answer);
    g_autofree char *text = answer_text(answer);
    g_autofree char *ids = ids_of(answer);
    g_test_message("%s%s", table, text);
    g_assert_true(span_parse(json, strlen(json), &(Span){0}, NULL));
    g_assert_null(strstr(answer->explanation, "\"tool_id\":\"gitea.list_issues\"")); /* it is hidden */
    if (!c->tools)
        return;
    g_assert_true(g_pattern_match_simple(c->tools, ids));
    g_assert_cmpint(answer->outcome == OUTCOME_CLARIFY, ==, c->clarify);
    g_assert_cmpint(answer->degraded, ==, c->no_vectors);
    g_assert_true(!c->says || strstr(text, c->says));
}

static void test_size_budget(gconstpointer data) {
    const World *world = data;
    g_autofree char *filler = g_strnfill(TOOLS_BUDGET_BYTES, 'x');
    g_autofree char *catalog = g_strdup_printf(
        "{\"servers\":[{\"id\":\"pdf\",\"tools\":[{\"name\":\"merge\",\"description\":\"Merge PDF files.\","
        "\"inputSchema\":{\"description\":\"%s\"}}]}]}",
        filler);
    g_autoptr(Scope) scope = fixture_scope(span_of(catalog), "{}", world->models);
    g_autoptr(Answer) cut = router_find(world->router, scope, &(Query){.request = "merge these PDF files"});
    g_assert_cmpuint(cut->hits->len, ==, 1);
    g_assert_null(strstr(cut->shown, "xxx"));
    g_assert_nonnull(strstr(cut->note, "size budget"));
    g_autoptr(Answer) whole = router_find(world->router, scope, &(Query){.request = "pdf.merge"});
    g_autofree char *json = answer_json(whole);
    g_assert_nonnull(strstr(json, filler));
}

/* Whatever the text, the answer is well formed and offers each tool once at most. */
static void test_any_text(gconstpointer data) {
    const World *world = data;
    static const char *const pieces[] = {"merge ", "file",   ": ",   ", then ", "\"", "\n",
                                         "搜索",   "🎯",      "\xff", "[SEP]",   ".",  "_",
                                         " and ",  "files.", "İ",    "\\",      "  "};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 40; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int count = round ? g_rand_int_range(random, 0, 12) : 400; count > 0; count--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        Query query = {text->str, round % 2 ? (char *const *)NAMES(text->str, text->str) : NULL,
                       .widen = round % 3 == 0};
        g_autoptr(Answer) answer = router_find(world->router, world->scope, &query);
        g_autofree char *json = answer_json(answer);
        g_assert_true(span_parse(json, strlen(json), &(Span){0}, NULL));
        g_assert_true(answer->hits->len || answer->note || answer->question);
        for (guint a = 0; a < answer->hits->len; a++)
            for (guint b = 0; b < a; b++)
                g_assert_true(g_array_index(answer->hits, Hit, a).tool !=
                              g_array_index(answer->hits, Hit, b).tool);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_autofree char *catalog = NULL;
    g_assert_true(
        g_file_get_contents(SOURCE_DIR "/tests/fixtures/router-catalog.json", &catalog, NULL, NULL));
    g_autoptr(Models) models = models_new(&(ModelsOptions){0});
    const ModelSet *loaded = models_wait(models, NO_DEADLINE);
    g_assert_nonnull(loaded);
    const char *config = "{\"governance\":{\"tools\":{\"gitea.list_issues\":{\"hidden\":true}}}}";
    g_autoptr(Router) router = router_new(models);
    g_autoptr(Scope) scope = fixture_scope(span_of(g_strstrip(catalog)), config, loaded);
    g_autoptr(Scope) without_vectors = fixture_scope(span_of(catalog), config, NULL);
    World world = {loaded, router, scope, without_vectors};

    Run runs[G_N_ELEMENTS(cases)];
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/router/", cases[i].path, NULL);
        runs[i] = (Run){&world, &cases[i]};
        g_test_add_data_func(path, &runs[i], test_case);
    }
    g_test_add_data_func("/router/size-budget", &world, test_size_budget);
    g_test_add_data_func("/router/any-text", &world, test_any_text);
    return g_test_run();
}
