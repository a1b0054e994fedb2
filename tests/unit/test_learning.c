/* The re-ranking on made-up vectors, and its tables on both engines. */
#include "base/text.h"
#include "catalog/dense.h"
#include "learning/labels.h"
#include "learning/reranker.h"
#include "store/tables/tokens.h"
#include "store/tables/users.h"
#include "support/test_store.h"

enum { WIDTH = 128 };
#define ENCODER "encoder"

/* Texts of one topic are close (a cosine of about 0.9), and those of two are unrelated. The router puts
 * "usual" two ahead of "other", and offers it if `odds` are above even. */
static QuerySample sight(guint32 topic, guint32 wording, float odds) {
    g_autoptr(GRand) of_topic = g_rand_new_with_seed(topic);
    g_autoptr(GRand) of_wording = g_rand_new_with_seed(1000 * topic + wording + 1000);
    float vector[WIDTH];
    for (size_t i = 0; i < WIDTH; i++)
        vector[i] = (float)(g_rand_double_range(of_topic, -3, 3) + g_rand_double_range(of_wording, -1, 1));
    int8_t values[WIDTH];
    QuerySample self = {.text = g_strdup("a request"),
                        .options = {{g_strdup("usual"), 2, odds}, {g_strdup("other"), 0, odds - 2}},
                        .option_count = 2};
    query_sample_set_vector(&self, ENCODER, (Vector){values, WIDTH, dense_quantize(vector, WIDTH, values)});
    return self;
}

static Example *example_of(QuerySample sample, const char *tool_id) {
    Example *self = g_new(Example, 1);
    *self = (Example){.sample = sample,
                      .tool_id = g_strdup(tool_id),
                      .rejected = g_new0(char *, 1),
                      .companions = g_new0(char *, 1)};
    return self;
}

static void teach(Reranker *reranker, guint32 topic, float odds, const char *tool_id, guint32 times) {
    for (guint32 i = 0; i < times; i++) {
        Example *example = example_of(sight(topic, (guint32)reranker_size(reranker), odds), tool_id);
        reranker_teach(reranker, example);
        example_free(example);
    }
}

/* What would be offered for a new wording. */
static const char *offer(const Reranker *reranker, guint32 topic, float odds) {
    QuerySample sample = sight(topic, 999, odds);
    g_autoptr(Advice) advice = advice_new(reranker, sample.vector);
    Option usual = advice_revise(advice, sample.options[0], odds);
    Option other = advice_revise(advice, sample.options[1], odds);
    query_sample_clear(&sample);
    if (usual.fit > other.fit)
        return usual.odds > 0 ? "usual" : "nothing";
    return other.odds > 0 ? "other" : "nothing";
}

static void test_learns_what_is_near(void) {
    g_autoptr(Reranker) reranker = reranker_new(ENCODER);
    teach(reranker, 1, 2, "other", 4);
    teach(reranker, 2, 2, NULL, 4);
    teach(reranker, 3, -3, "usual", 4);
    g_assert_cmpstr(offer(reranker, 1, 2), ==, "other");
    g_assert_cmpstr(offer(reranker, 2, 2), ==, "nothing");
    g_assert_cmpstr(offer(reranker, 3, -3), ==, "usual");
    for (guint32 topic = 10; topic < 60; topic++)
        g_assert_cmpstr(offer(reranker, topic, 2), ==, "usual");
}

static void test_many_rescues_make_no_habit(void) {
    g_autoptr(Reranker) reranker = reranker_new(ENCODER);
    for (guint32 topic = 100; topic < 400; topic++)
        teach(reranker, topic, -3, "usual", 1);
    for (guint32 topic = 10; topic < 60; topic++)
        g_assert_cmpstr(offer(reranker, topic, -0.1F), ==, "nothing");
}

static void test_must_prove_itself(void) {
    g_autoptr(Reranker) reranker = reranker_new(ENCODER);
    teach(reranker, 1, 2, "usual", 20);
    teach(reranker, 2, 2, "other", 3);
    g_assert_false(sign_test_passes(reranker_sign_test(reranker)));
    teach(reranker, 2, 2, "other", 1);
    g_assert_true(sign_test_passes(reranker_sign_test(reranker)));

    /* Examples that mislead about the next one cost it its standing, and a copy's fate is its own. */
    g_autoptr(Reranker) misled = reranker_copy(reranker);
    for (guint32 topic = 10; topic < 13; topic++) {
        teach(misled, topic, 2, "other", 1);
        teach(misled, topic, 2, "usual", 1);
    }
    g_assert_false(sign_test_passes(reranker_sign_test(misled)));
    g_assert_true(sign_test_passes(reranker_sign_test(reranker)));
}

static bool expects_several(const Reranker *reranker, guint32 topic) {
    QuerySample sample = sight(topic, 999, 2);
    g_autoptr(Advice) advice = advice_new(reranker, sample.vector);
    query_sample_clear(&sample);
    return advice_expects_several(advice);
}

static void test_learns_where_one_tool_is_too_few(void) {
    g_autoptr(Reranker) reranker = reranker_new(ENCODER);
    teach(reranker, 1, 2, "usual", 1);
    Example *further = example_of(sight(1, 0, 2), "other");
    g_strfreev(further->companions);
    further->companions = g_strdupv((char **)NAMES("usual"));
    reranker_teach(reranker, further);
    example_free(further);
    teach(reranker, 2, 2, "usual", 2);
    g_assert_true(expects_several(reranker, 1));
    g_assert_false(expects_several(reranker, 2));
    g_assert_false(expects_several(reranker, 3));
    g_assert_cmpuint(reranker_sign_test(reranker)->trials, ==, 3);
}

static void test_old_wins_lapse(void) {
    SignTest sign_test = {0};
    for (int i = 0; i < 10; i++)
        sign_test_add(&sign_test, false, true);
    g_assert_true(sign_test_passes(&sign_test));
    for (int i = 0; i < SIGN_TEST_LENGTH; i++)
        sign_test_add(&sign_test, true, true);
    g_assert_cmpint(sign_test.wins, ==, 0);
}

static void test_ignores_another_encoder(void) {
    g_autoptr(Reranker) reranker = reranker_new("another");
    teach(reranker, 1, 2, "other", 5);
    g_assert_cmpuint(reranker_size(reranker), ==, 0);
    g_assert_cmpstr(offer(reranker, 1, 2), ==, "usual");
}

static void add_examples(Store *store, const char *tenant, guint32 count) {
    g_autoptr(GPtrArray) examples = g_ptr_array_new_with_free_func((GDestroyNotify)example_free);
    for (guint32 i = 0; i < count; i++) {
        QuerySample sample = i ? query_sample_copy(&((Example *)examples->pdata[0])->sample) : sight(1, 0, 2);
        g_ptr_array_add(examples, example_of(sample, "other"));
    }
    g_autoptr(Sql) sql = store_write(store);
    examples_add(sql, store_project(store), tenant, examples);
    ASSERT_OK(sql_finish(sql, &error));
}

static void test_rows_are_bounded_and_removable(TestStore *t) {
    add_examples(t->store, "", 2);
    add_examples(t->store, "bo", 3);
    add_examples(t->store, "ana", MAX_EXAMPLES);
    add_examples(t->store, "ana", 1);
    g_autoptr(GPtrArray) extents = tenants_list(t->store, NULL, NULL);
    const Extent *ana = extents->pdata[0];
    g_assert_cmpstr(ana->tenant, ==, "ana");
    g_assert_cmpint(ana->count, ==, MAX_EXAMPLES - EXAMPLES_CUT);
    g_assert_cmpint(ana->last_id, ==, test_store_int(t->store, "SELECT MAX(id) FROM learning_examples"));

    ASSERT_OK(user_remove(t->store, "ana", NULL, &error));
    gint64 deleted = 0;
    ASSERT_OK(tenants_reset(t->store, "", &deleted, &error));
    g_assert_cmpint(deleted, ==, 2);
    g_assert_cmpint(test_store_count(t->store, "learning_extents"), ==, 1);
    ASSERT_OK(tenants_reset(t->store, NULL, &deleted, &error));
    g_assert_cmpint(deleted, ==, 3);
}

static guint count_seen(Store *store, const char *project) {
    store_set_project(store, project);
    g_autoptr(GPtrArray) examples = examples_read(store, "ana", 0, G_MAXINT64, NULL);
    g_autoptr(GPtrArray) extents = tenants_list(store, "ana", NULL);
    g_assert_cmpint(extents->len ? ((Extent *)extents->pdata[0])->count : 0, ==, examples->len);
    return examples->len;
}

static void test_projects_stay_apart(TestStore *t) {
    add_examples(t->store, "ana", 1); /* as if from before there were projects */
    store_set_project(t->store, "a");
    add_examples(t->store, "ana", 2);
    store_set_project(t->store, "b");
    add_examples(t->store, "ana", 4);
    g_assert_cmpuint(count_seen(t->store, "a"), ==, 3);
    g_assert_cmpuint(count_seen(t->store, "c"), ==, 1);
    g_assert_cmpuint(count_seen(t->store, "b"), ==, 5);

    add_examples(t->store, "ana", MAX_EXAMPLES);
    gint64 deleted = 0;
    ASSERT_OK(tenants_reset(t->store, "ana", &deleted, &error));
    g_assert_cmpuint(count_seen(t->store, "b"), ==, 0);
    g_assert_cmpuint(count_seen(t->store, "a"), ==, 2);
}

/* A search that offered "usual", and a call of "other". */
static void add_events(Store *store, const char *tenant, Stated keep_text, gint64 at) {
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func((GDestroyNotify)learning_event_free);
    for (int call = 0; call < 2; call++) {
        LearningEvent *event = g_new(LearningEvent, 1);
        *event = (LearningEvent){.at = at + call,
                                 .tenant = g_strdup(tenant),
                                 .kind = call ? LEARNING_CALL : LEARNING_SEARCH,
                                 .tools = g_strdupv((char **)NAMES(call ? "other" : "usual")),
                                 .sample = call ? (QuerySample){0} : sight(1, 0, 2),
                                 .keep_text = keep_text};
        hash_text(tenant, event->conversation);
        g_ptr_array_add(events, event);
    }
    g_autoptr(Sql) sql = store_write(store);
    learning_events_add(store, sql, events);
    ASSERT_OK(sql_finish(sql, &error));
}

/* Returns when more will be due. */
static gint64 settle(Store *store, gint64 until) {
    g_autoptr(Sql) sql = store_write(store);
    learning_events_settle(sql, until);
    gint64 due = learning_events_due(sql);
    ASSERT_OK(sql_finish(sql, &error));
    return due;
}

static void test_events_settle_once_and_expire(TestStore *t) {
    gint64 at = g_get_real_time();
    add_events(t->store, "", UNSTATED, at);
    g_assert_cmpint(settle(t->store, at), ==, at + 1);
    g_assert_cmpint(test_store_count(t->store, "learning_examples"), ==, 0);
    g_assert_cmpint(settle(t->store, at + 1), ==, at + LABEL_WINDOW);
    g_assert_cmpint(settle(t->store, at + 1 + LABEL_WINDOW), ==, 0);
    g_assert_cmpint(test_store_count(t->store, "learning_acts"), ==, 0);

    g_autoptr(GPtrArray) examples = examples_read(t->store, "", 0, G_MAXINT64, NULL);
    g_assert_cmpuint(examples->len, ==, 1);
    const Example *example = examples->pdata[0];
    g_assert_cmpstr(example->tool_id, ==, "other");
    g_assert_cmpstrv(example->rejected, NAMES("usual"));
    QuerySample sent = sight(1, 0, 2);
    g_assert_cmpmem(example->sample.vector.values, example->sample.vector.width, sent.vector.values, WIDTH);
    g_assert_cmpfloat(example->sample.options[0].fit, ==, 2);
    query_sample_clear(&sent);
}

static bool keeps_text(Store *store, const char *tenant, Stated setting) {
    test_store_exec(store, "DELETE FROM learning_acts");
    add_events(store, tenant, setting, 1);
    return test_store_count(store, "learning_acts WHERE request IS NOT NULL") > 0;
}

static void test_text_is_kept_as_configured(TestStore *t) {
    g_assert_true(keeps_text(t->store, "", UNSTATED));
    g_assert_false(keeps_text(t->store, "", STATED_NO));
    g_assert_false(keeps_text(t->store, "ana", UNSTATED));
    g_free(token_create(t->store, HOLDER_SERVICE, "bot", 0, NULL, NULL));
    g_assert_false(keeps_text(t->store, "", UNSTATED));
    g_assert_true(keeps_text(t->store, "ana", STATED_YES));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/reranker/learns-what-is-near", test_learns_what_is_near);
    g_test_add_func("/reranker/many-rescues-make-no-habit", test_many_rescues_make_no_habit);
    g_test_add_func("/reranker/must-prove-itself", test_must_prove_itself);
    g_test_add_func("/reranker/learns-where-one-tool-is-too-few", test_learns_where_one_tool_is_too_few);
    g_test_add_func("/reranker/old-wins-lapse", test_old_wins_lapse);
    g_test_add_func("/reranker/ignores-another-encoder", test_ignores_another_encoder);
    test_store_add("/tables/rows-are-bounded-and-removable", test_rows_are_bounded_and_removable);
    test_store_add("/tables/projects-stay-apart", test_projects_stay_apart);
    test_store_add("/tables/events-settle-once-and-expire", test_events_settle_once_and_expire);
    test_store_add("/tables/text-is-kept-as-configured", test_text_is_kept_as_configured);
    return test_store_run();
}
