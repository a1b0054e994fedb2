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
static Sighting sight(guint32 topic, guint32 wording, float odds) {
    g_autoptr(GRand) of_topic = g_rand_new_with_seed(topic);
    g_autoptr(GRand) of_wording = g_rand_new_with_seed(1000 * topic + wording + 1000);
    float vector[WIDTH];
    for (size_t i = 0; i < WIDTH; i++)
        vector[i] = (float)(g_rand_double_range(of_topic, -3, 3) + g_rand_double_range(of_wording, -1, 1));
    int8_t values[WIDTH];
    Sighting self = {.text = g_strdup("a request"),
                     .options = {{g_strdup("usual"), 2, odds}, {g_strdup("other"), 0, odds - 2}},
                     .option_count = 2};
    sighting_set_vector(&self, ENCODER, (Vector){values, WIDTH, dense_quantize(vector, WIDTH, values)});
    return self;
}

static Example *example_of(Sighting sighting, const char *tool_id) {
    Example *self = g_new(Example, 1);
    *self = (Example){.sighting = sighting,
                      .tool_id = g_strdup(tool_id),
                      .rejected = g_new0(char *, 1),
                      .companions = g_new0(char *, 1)};
    return self;
}

static void teach(Advisor *advisor, guint32 topic, float odds, const char *tool_id, guint32 times) {
    for (guint32 i = 0; i < times; i++) {
        Example *example = example_of(sight(topic, (guint32)advisor_size(advisor), odds), tool_id);
        advisor_teach(advisor, example);
        example_free(example);
    }
}

/* What would be offered for a new wording. */
static const char *offer(const Advisor *advisor, guint32 topic, float odds) {
    Sighting sighting = sight(topic, 999, odds);
    g_autoptr(Opinion) opinion = opinion_new(advisor, sighting.vector);
    Option usual = opinion_revise(opinion, sighting.options[0], odds);
    Option other = opinion_revise(opinion, sighting.options[1], odds);
    sighting_clear(&sighting);
    if (usual.fit > other.fit)
        return usual.odds > 0 ? "usual" : "nothing";
    return other.odds > 0 ? "other" : "nothing";
}

static void test_learns_what_is_near(void) {
    g_autoptr(Advisor) advisor = advisor_new(ENCODER);
    teach(advisor, 1, 2, "other", 4);
    teach(advisor, 2, 2, NULL, 4);
    teach(advisor, 3, -3, "usual", 4);
    g_assert_cmpstr(offer(advisor, 1, 2), ==, "other");
    g_assert_cmpstr(offer(advisor, 2, 2), ==, "nothing");
    g_assert_cmpstr(offer(advisor, 3, -3), ==, "usual");
    for (guint32 topic = 10; topic < 60; topic++)
        g_assert_cmpstr(offer(advisor, topic, 2), ==, "usual");
}

static void test_many_rescues_make_no_habit(void) {
    g_autoptr(Advisor) advisor = advisor_new(ENCODER);
    for (guint32 topic = 100; topic < 400; topic++)
        teach(advisor, topic, -3, "usual", 1);
    for (guint32 topic = 10; topic < 60; topic++)
        g_assert_cmpstr(offer(advisor, topic, -0.1F), ==, "nothing");
}

static void test_must_prove_itself(void) {
    g_autoptr(Advisor) advisor = advisor_new(ENCODER);
    teach(advisor, 1, 2, "usual", 20);
    teach(advisor, 2, 2, "other", 3);
    g_assert_false(record_convinces(advisor_record(advisor)));
    teach(advisor, 2, 2, "other", 1);
    g_assert_true(record_convinces(advisor_record(advisor)));

    /* Examples that mislead about the next one cost it its standing, and a copy's fate is its own. */
    g_autoptr(Advisor) misled = advisor_copy(advisor);
    for (guint32 topic = 10; topic < 13; topic++) {
        teach(misled, topic, 2, "other", 1);
        teach(misled, topic, 2, "usual", 1);
    }
    g_assert_false(record_convinces(advisor_record(misled)));
    g_assert_true(record_convinces(advisor_record(advisor)));
}

static bool expects_several(const Advisor *advisor, guint32 topic) {
    Sighting sighting = sight(topic, 999, 2);
    g_autoptr(Opinion) opinion = opinion_new(advisor, sighting.vector);
    sighting_clear(&sighting);
    return opinion_expects_several(opinion);
}

static void test_learns_where_one_tool_is_too_few(void) {
    g_autoptr(Advisor) advisor = advisor_new(ENCODER);
    teach(advisor, 1, 2, "usual", 1);
    Example *further = example_of(sight(1, 0, 2), "other");
    g_strfreev(further->companions);
    further->companions = g_strdupv((char **)NAMES("usual"));
    advisor_teach(advisor, further);
    example_free(further);
    teach(advisor, 2, 2, "usual", 2);
    g_assert_true(expects_several(advisor, 1));
    g_assert_false(expects_several(advisor, 2));
    g_assert_false(expects_several(advisor, 3));
    g_assert_cmpuint(advisor_record(advisor)->trials, ==, 3);
}

static void test_old_wins_lapse(void) {
    Record record = {0};
    for (int i = 0; i < 10; i++)
        record_add(&record, false, true);
    g_assert_true(record_convinces(&record));
    for (int i = 0; i < RECORD_LENGTH; i++)
        record_add(&record, true, true);
    g_assert_cmpint(record.wins, ==, 0);
}

static void test_ignores_another_encoder(void) {
    g_autoptr(Advisor) advisor = advisor_new("another");
    teach(advisor, 1, 2, "other", 5);
    g_assert_cmpuint(advisor_size(advisor), ==, 0);
    g_assert_cmpstr(offer(advisor, 1, 2), ==, "usual");
}

static void add_examples(Store *store, const char *tenant, guint32 count) {
    g_autoptr(GPtrArray) examples = g_ptr_array_new_with_free_func((GDestroyNotify)example_free);
    for (guint32 i = 0; i < count; i++) {
        Sighting sighting = i ? sighting_copy(&((Example *)examples->pdata[0])->sighting) : sight(1, 0, 2);
        g_ptr_array_add(examples, example_of(sighting, "other"));
    }
    g_autoptr(Sql) sql = store_write(store);
    examples_add(sql, tenant, examples);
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
    g_assert_cmpint(test_store_count(t->store, "learning_tenants"), ==, 1);
    ASSERT_OK(tenants_reset(t->store, NULL, &deleted, &error));
    g_assert_cmpint(deleted, ==, 3);
}

/* A search that offered "usual", and a call of "other". */
static void add_acts(Store *store, const char *tenant, Stated keep_text, gint64 at) {
    g_autoptr(GPtrArray) acts = g_ptr_array_new_with_free_func((GDestroyNotify)act_free);
    for (int call = 0; call < 2; call++) {
        Act *act = g_new(Act, 1);
        *act = (Act){.at = at + call,
                     .tenant = g_strdup(tenant),
                     .kind = call ? ACT_CALL : ACT_SEARCH,
                     .tools = g_strdupv((char **)NAMES(call ? "other" : "usual")),
                     .sighting = call ? (Sighting){0} : sight(1, 0, 2),
                     .keep_text = keep_text};
        hash_text(tenant, act->conversation);
        g_ptr_array_add(acts, act);
    }
    g_autoptr(Sql) sql = store_write(store);
    acts_add(sql, acts);
    ASSERT_OK(sql_finish(sql, &error));
}

/* Returns when more will be due. */
static gint64 settle(Store *store, gint64 until) {
    g_autoptr(Sql) sql = store_write(store);
    acts_settle(sql, until);
    gint64 due = acts_due(sql);
    ASSERT_OK(sql_finish(sql, &error));
    return due;
}

static void test_acts_settle_once_and_expire(TestStore *t) {
    gint64 at = g_get_real_time();
    add_acts(t->store, "", UNSTATED, at);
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
    Sighting sent = sight(1, 0, 2);
    g_assert_cmpmem(example->sighting.vector.values, example->sighting.vector.width, sent.vector.values,
                    WIDTH);
    g_assert_cmpfloat(example->sighting.options[0].fit, ==, 2);
    sighting_clear(&sent);
}

static bool keeps_text(Store *store, const char *tenant, Stated setting) {
    test_store_exec(store, "DELETE FROM learning_acts");
    add_acts(store, tenant, setting, 1);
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
    g_test_add_func("/advisor/learns-what-is-near", test_learns_what_is_near);
    g_test_add_func("/advisor/many-rescues-make-no-habit", test_many_rescues_make_no_habit);
    g_test_add_func("/advisor/must-prove-itself", test_must_prove_itself);
    g_test_add_func("/advisor/learns-where-one-tool-is-too-few", test_learns_where_one_tool_is_too_few);
    g_test_add_func("/advisor/old-wins-lapse", test_old_wins_lapse);
    g_test_add_func("/advisor/ignores-another-encoder", test_ignores_another_encoder);
    test_store_add("/tables/rows-are-bounded-and-removable", test_rows_are_bounded_and_removable);
    test_store_add("/tables/acts-settle-once-and-expire", test_acts_settle_once_and_expire);
    test_store_add("/tables/text-is-kept-as-configured", test_text_is_kept_as_configured);
    return test_store_run();
}
