/* Which search a call answers. */
#include "base/text.h"
#include "catalog/dense.h"
#include "learning/labels.h"

#include <string.h>

/* A script has an event between each two spaces. Texts are capitals, and tools are small letters.
 *   A:abc>a   a search for A, whose candidates were a, b and c, and which offered a
 *   A:abc?    ... and which asked a question
 *   A:bc>b-a  a retry that excluded a
 *   A:a>a~b^c ... with the alternative b, and c as a prerequisite
 *   +B:ab>a   a further step of the search before
 *   a, !a     a call that succeeded, and one that failed
 *   ...       the window passes
 * An example reads "A=b-a+c": b served A, a is a hard negative, and c had served it already. */
typedef struct {
    const char *path, *script, *examples;
} Case;

static const Case cases[] = {
    {"offered", "A:ab>a a", "A=a"},
    {"passed-over", "A:ab>ab b", "A=b-a"},
    {"candidate-not-offered", "A:ab>a b", "A=b-a"},
    {"no-candidate", "A:ab>a z", "A=z-a"},
    {"alternative", "A:ab>a~z +B:cd>c z", "A=z-a"},
    {"alternative-passed-over", "A:ab>a~b a", "A=a"},
    {"prerequisite", "A:ab>a^b b a", "A=a"},
    {"prerequisite-then-sought", "A:ab>a^b B:b>b b", "B=b"},
    {"retry", "A:abc>a A:bc>bc-a c", "A=c-ab"},
    {"reworded-retry", "A:abc>a B:cb>c-a c", "A=c-a B=c"},
    {"question-then-call", "A:abc? b", "A=b-ac"},
    {"question-then-search", "A:abc? B:b>b b", "A=b-ac B=b"},
    {"question-then-another-subject", "A:abc? B:z>z z", "B=z"},
    {"steps", "A:ab>a +B:cd>c c b", "B=c A=b-a"},
    {"steps-and-no-candidate", "A:ab>a +B:cd>c z", ""},
    {"two-tools-for-a-text", "A:ab>ab a b", "A=a-b A=b+a"},
    {"repeat", "A:ab>a a a a", "A=a"},
    {"searched-again", "A:ab>a a A:ab>a a", "A=a A=a"},
    {"known-tool-after-another-search", "A:ab>a a B:cd>c a", "A=a"},
    {"searched-again-and-no-candidate", "A:ab>a z A:ab>a z", "A=z-a A=z-a"},
    {"failed", "A:ab>a !a", ""},
    {"failed-then-another", "A:ab>a !a b", "A=b-a"},
    {"no-search", "a", ""},
    {"too-late", "A:ab>a ... a", ""},
    {"interleaved", "A:ab>a B:ba>b a b", "A=a B=b"},
    {"interleaved-not-offered", "A:ab>a B:cd>c b d", "A=b-a B=d-c"},
    {"interleaved-no-candidate", "A:ab>a B:cd>c z", ""},
    {"not-followed-up", "A:ab>a ...", ""},
    {"unserved", "A:ab>a A:b>b-a ...", "A=-ab"},
    {"unserved-is-not-yet-known", "A:ab>a A:b>b-a", ""},
    {"tried-is-not-unserved", "A:ab>a A:b>b-a !b ...", ""},
    {"unlinked-call-is-not-unserved", "A:ab>a A:b>b-a B:cd>c z ...", ""},
    {"given-up", "A:abcde>a B:z>z z C:xy>x e", "B=z C=e-x"},
    {"unanswered-question", "A:ab? A:b>b-a ...", ""},
};

static GStrv letters_after(const char *word, char mark) {
    GPtrArray *ids = g_ptr_array_new();
    const char *at = strchr(word, mark);
    while (at && g_ascii_islower(*++at))
        g_ptr_array_add(ids, g_strndup(at, 1));
    return list_finish(ids);
}

static LearningEvent *parse_act(const char *word, gint64 at) {
    LearningEvent *event = g_new0(LearningEvent, 1);
    event->at = at;
    event->excluded = letters_after(word, '-');
    if (!g_ascii_isupper(*word)) {
        event->kind = *word == '!' ? LEARNING_FAILED_CALL : LEARNING_CALL;
        event->tools = g_strdupv((char **)NAMES(word + (*word == '!')));
        return event;
    }
    event->kind = event->excluded[0] ? LEARNING_RETRY : LEARNING_SEARCH;
    event->tools = letters_after(word, '>');
    event->alternatives = letters_after(word, '~');
    event->prerequisites = letters_after(word, '^');
    event->clarified = strchr(word, '?') != NULL;
    int8_t values[DENSE_BLOCK] = {0};
    values[*word - 'A'] = 1;
    query_sample_set_vector(&event->sample, "encoder", (Vector){values, DENSE_BLOCK, 1});
    event->sample.text = g_strndup(word, 1);
    g_auto(GStrv) options = letters_after(word, ':');
    for (char **id = options; *id; id++)
        event->sample.options[event->sample.option_count++].tool_id = g_strdup(*id);
    return event;
}

static void describe(GString *out, const GPtrArray *examples) {
    for (guint i = 0; i < examples->len; i++) {
        const Example *example = examples->pdata[i];
        g_autofree char *rejected = g_strjoinv("", example->rejected);
        g_autofree char *companions = g_strjoinv("", example->companions);
        g_string_append_printf(out, "%s%c=%s%s%s%s%s", out->len ? " " : "", example->sample.text[0],
                               example->tool_id ? example->tool_id : "", *rejected ? "-" : "", rejected,
                               *companions ? "+" : "", companions);
    }
}

/* As learning_events_settle does it. */
static void settle(GPtrArray *events, gint64 now, GString *out) {
    g_auto(Labels) labels = labels_draw(events, now);
    describe(out, labels.examples);
    for (guint i = 0; i < labels.teachers->len; i++)
        ((LearningEvent *)labels.teachers->pdata[i])->taught = true;
    g_ptr_array_remove_range(events, 0, labels.spent);
    for (guint i = 0; i < events->len; i++)
        ((LearningEvent *)events->pdata[i])->settled = true;
}

static char *play(const char *script, bool settle_each) {
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func((GDestroyNotify)learning_event_free);
    g_auto(GStrv) words = g_strsplit(script, " ", -1);
    GString *out = g_string_new(NULL);
    gint64 now = LABEL_WINDOW;
    for (char **word = words; *word; word++) {
        now += **word == '.' ? LABEL_WINDOW : **word != '+';
        if (**word != '.')
            g_ptr_array_add(events, parse_act(*word + (**word == '+'), now));
        if (settle_each || !word[1])
            settle(events, now, out);
    }
    return g_string_free(out, FALSE);
}

static char *sorted(const char *examples) {
    g_auto(GStrv) words = g_strsplit(examples, " ", -1);
    list_sort(words);
    return g_strjoinv(" ", words);
}

static void assert_teaches(const char *script, bool settle_each, const char *examples) {
    g_autofree char *drawn = play(script, settle_each);
    g_autofree char *actual = sorted(drawn);
    g_autofree char *expected = sorted(examples);
    g_assert_cmpstr(actual, ==, expected);
}

static void test_case(gconstpointer data) {
    const Case *c = data;
    assert_teaches(c->script, false, c->examples);
    assert_teaches(c->script, true, c->examples);
}

static void test_a_busy_conversation_moves_on(void) {
    g_autoptr(GString) script = g_string_new("A:ab>a A:b>b-a");
    for (int i = 0; i < LABEL_EVENTS; i++)
        g_string_append(script, " B:cd>c");
    g_string_append(script, " a");
    assert_teaches(script->str, true, "A=-ab B=a-c");
}

static void test_a_search_may_be_written_after_its_call(void) {
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func((GDestroyNotify)learning_event_free);
    g_autoptr(GString) out = g_string_new(NULL);
    g_ptr_array_add(events, parse_act("b", 2));
    g_ptr_array_add(events, parse_act("C:c>c", 3));
    g_ptr_array_add(events, parse_act("c", 4));
    settle(events, 5, out);
    g_ptr_array_insert(events, 0, parse_act("A:ab>a", 1));
    settle(events, 6, out);
    g_assert_cmpstr(out->str, ==, "C=c A=b-a");
}

/* However the events of any script fall into turns, each example is made once. */
static void test_turns_do_not_matter(void) {
    const char *const words[] = {"A:abc>a", "B:cd>cd", "C:bd?", "A:bc>b-a", "D:da>d-c", "a",
                                 "b",       "c",       "d",     "!a",       "z"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) script = g_string_new(NULL);
        for (int i = 0; i < 20; i++)
            g_string_append_printf(script, "%s ", words[g_rand_int_range(random, 0, G_N_ELEMENTS(words))]);
        g_autofree char *at_once = play(g_string_append(script, "...")->str, false);
        assert_teaches(script->str, true, at_once);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/labels/", cases[i].path, NULL);
        g_test_add_data_func(path, &cases[i], test_case);
    }
    g_test_add_func("/labels/a-busy-conversation-moves-on", test_a_busy_conversation_moves_on);
    g_test_add_func("/labels/a-search-may-be-written-after-its-call",
                    test_a_search_may_be_written_after_its_call);
    g_test_add_func("/labels/turns-do-not-matter", test_turns_do_not_matter);
    return g_test_run();
}
