#include "base/json/writer.h"
#include "base/text.h"
#include "store/tables/tokens.h"
#include "store/tables/users.h"
#include "support/test_store.h"
#include "telemetry/counts.h"
#include "telemetry/rows.h"
#include "telemetry/stats.h"
#include "telemetry/telemetry.h"

#include <math.h>

static const Settings defaults = {.telemetry = true, .retention_days = 30};

static Event search_at(gint64 at, const char *user, const char *const *tools) {
    return (Event){.kind = EVENT_SEARCH,
                   .at = at,
                   .caller.user = user,
                   .outcome = tools ? "found" : "none",
                   .request = "some words",
                   .tools = tools};
}

static Event invoke_at(gint64 at, const char *user, const char *const *tools) {
    return (Event){.kind = EVENT_INVOKE, .at = at, .caller.user = user, .outcome = "ok", .tools = tools};
}

static void write_events(Store *store, Event *events, size_t count) {
    g_autofree void **pointers = g_new(void *, count);
    for (size_t i = 0; i < count; i++)
        pointers[i] = &events[i];
    QueueBatch batch = {.items = pointers, .count = count};
    g_autoptr(Sql) sql = store_write(store);
    rows_add(store, sql, &batch, 30 * G_TIME_SPAN_DAY);
    counts_add(sql, &batch);
    ASSERT_OK(sql_finish(sql, &error));
}

static char *read_stats(Store *store, const char *range) {
    GString *out = g_string_new("{");
    ASSERT_OK(stats_write(store, range, out, &error));
    write_object_end(out);
    Span whole;
    ASSERT_OK(span_parse(out->str, out->len, &whole, &error));
    return g_string_free(out, FALSE);
}

static double figure(const char *stats, const char *const *path) {
    Span value = span_of(stats);
    for (; *path; path++)
        value = span_get(value, *path);
    return span_number(value, NAN);
}

static gint64 expected_link(const Event *events, size_t count, const Event *invoke) {
    gint64 latest = 0;
    for (const Event *e = events; e < events + count; e++)
        if (e->kind == EVENT_SEARCH && e->caller.user == invoke->caller.user &&
            (e->caller.user || e->token_id == invoke->token_id) && e->at <= invoke->at &&
            invoke->at - e->at <= LINK_SECONDS * G_TIME_SPAN_SECOND &&
            list_has((char *const *)e->tools, *invoke->tools))
            latest = MAX(latest, e->at);
    return latest;
}

/* Replicas write their batches in any order. */
static void test_links_in_any_order(TestStore *t) {
    enum { EVENTS = 120, BATCH = 8 };
    const char *const *lists[] = {NAMES("s.a"), NAMES("s.b"), NAMES("s.a", "s.c")};
    const char *names[] = {NULL, "ana", "bo"};
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    Event events[EVENTS];
    for (int i = 0; i < EVENTS; i++) {
        int place = g_rand_int_range(random, 0, i + 1);
        const char *user = names[g_rand_int_range(random, 0, 3)];
        const char *const *tools = lists[g_rand_int_range(random, 0, 3)];
        Event event = (i % 2 ? invoke_at : search_at)((i + 1) * 3 * G_TIME_SPAN_MINUTE, user, tools);
        event.token_id = names[g_rand_int_range(random, 0, 2)];
        events[i] = event;
        events[i] = events[place];
        events[place] = event;
    }
    for (size_t i = 0; i < EVENTS; i += BATCH)
        write_events(t->store, events + i, BATCH);

    int linked = 0;
    g_autoptr(Sql) sql = store_read(t->store);
    for (const Event *e = events; e < events + EVENTS; e++) {
        if (e->kind != EVENT_INVOKE)
            continue;
        gint64 at = sql_query_int(sql,
                                  "SELECT s.at FROM telemetry_invokes AS i JOIN telemetry_searches AS s"
                                  " ON s.id = i.search_id WHERE i.at = ?1",
                                  SQL_INT(e->at));
        g_assert_cmpint(at, ==, expected_link(events, EVENTS, e));
        linked += at != 0;
    }
    g_assert_true(linked > 10 && linked < EVENTS / 2);
}

static bool keeps(Store *store, Stated keep, const char *user) {
    Event events[] = {search_at(1, user, NULL), search_at(2, user, NULL)};
    events[0].steps = NAMES("a step");
    events[1].kind = EVENT_ROUTE;
    events[1].outcome = "llm";
    events[1].reason = "it says some words";
    events[0].keep_request = events[1].keep_request = keep;
    test_store_exec(store, "DELETE FROM telemetry_searches");
    test_store_exec(store, "DELETE FROM telemetry_routes");
    write_events(store, events, 2);
    gint64 kept = test_store_int(store, "SELECT COUNT(request) + COUNT(steps) FROM telemetry_searches") +
                  test_store_int(store, "SELECT COUNT(request) + COUNT(reason) FROM telemetry_routes");
    g_assert_true(kept == 0 || kept == 4);
    return kept;
}

static void test_request_text(TestStore *t) {
    g_assert_true(keeps(t->store, UNSTATED, NULL));
    g_assert_false(keeps(t->store, UNSTATED, "ana"));
    g_assert_false(keeps(t->store, STATED_NO, NULL));
    g_free(token_create(t->store, HOLDER_SERVICE, "bot", 0, NULL, NULL));
    g_assert_false(keeps(t->store, UNSTATED, NULL));
    g_assert_true(keeps(t->store, STATED_YES, "ana"));
    ASSERT_OK(user_remove(t->store, "ana", NULL, &error));
    g_assert_cmpint(test_store_count(t->store, "telemetry_searches"), ==, 0);
}

static void expire(Store *store, gint64 now, gint64 cutoff, gint64 max_rows) {
    g_autoptr(Sql) sql = store_write(store);
    counts_expire(sql, now, cutoff);
    g_assert_true(rows_expire(store, sql, now, cutoff, max_rows));
    ASSERT_OK(sql_finish(sql, &error));
}

static void test_retention(TestStore *t) {
    gint64 now = g_get_real_time();
    const char *const *tools = NAMES("s.a");
    Event events[10];
    for (int i = 0; i < 10; i++)
        events[i] = search_at(now - i * G_TIME_SPAN_DAY, NULL, tools);
    write_events(t->store, events, 10);
    expire(t->store, now, now - 11 * G_TIME_SPAN_DAY / 2, 100);
    g_assert_cmpint(test_store_count(t->store, "telemetry_searches"), ==, 6);
    g_assert_cmpint(test_store_count(t->store, "telemetry_offers"), ==, 1);
    expire(t->store, now, 0, 2);
    g_assert_cmpint(test_store_int(t->store, "SELECT MIN(at) FROM telemetry_searches"), ==, events[1].at);

    /* The limit on rows takes nothing from the sums. */
    g_autofree char *all = read_stats(t->store, NULL);
    g_autofree char *hour = read_stats(t->store, "1h");
    g_assert_cmpfloat(figure(all, NAMES("find_calls")), ==, 6);
    g_assert_cmpfloat(figure(hour, NAMES("find_calls")), ==, 1);
}

static void test_projects(TestStore *t) {
    gint64 now = g_get_real_time();
    const char *const *projects = NAMES("", "mine", "theirs");
    for (size_t i = 0; projects[i]; i++) {
        g_autofree char *words = g_strconcat("words of <", projects[i], ">", NULL);
        Event events[] = {search_at(now - 2 * G_TIME_SPAN_DAY, NULL, NULL), search_at(now, NULL, NULL)};
        events[0].request = events[1].request = words;
        events[1].kind = EVENT_ROUTE;
        store_set_project(t->store, projects[i]);
        write_events(t->store, events, G_N_ELEMENTS(events));
    }
    store_set_project(t->store, "mine");
    g_autofree char *stats = read_stats(t->store, NULL);
    g_assert_true(strstr(stats, "<mine>") && strstr(stats, "<>") && !strstr(stats, "theirs"));

    /* Another project's rows last as long as that project said, and no longer. */
    expire(t->store, now, now - G_TIME_SPAN_DAY, 100);
    g_assert_cmpint(test_store_count(t->store, "telemetry_searches WHERE project = 'mine'"), ==, 0);
    g_assert_cmpint(test_store_count(t->store, "telemetry_searches WHERE project = 'theirs'"), ==, 1);
    expire(t->store, now + 29 * G_TIME_SPAN_DAY, now - G_TIME_SPAN_DAY, 100);
    g_assert_cmpint(test_store_count(t->store, "telemetry_searches"), ==, 0);
}

static void test_figures(TestStore *t) {
    enum { EVENTS = 200 };
    gint64 start = g_get_real_time() - 5 * G_TIME_SPAN_MINUTE;
    Event events[EVENTS];
    const char *const *tools = NAMES("s.a", "s.b");
    for (int i = 0; i < EVENTS; i++) {
        events[i] = search_at(start + i * G_TIME_SPAN_SECOND, NULL, i % 4 ? tools : NULL);
        events[i].micros = (gint64)(i + 1) * 100;
        events[i].catalog_tokens = i ? 1000 : 0;
        events[i].routed_tokens = 100;
    }
    write_events(t->store, events, EVENTS / 2);
    write_events(t->store, events + EVENTS / 2, EVENTS / 2);
    for (const char *const *range = NAMES("10m", "1h", "24h", "7d", "30d", "all"); *range; range++) {
        g_autofree char *stats = read_stats(t->store, *range);
        g_assert_cmpfloat(figure(stats, NAMES("none")), ==, 50);
        g_assert_cmpfloat(figure(stats, NAMES("tools_returned")), ==, 300);
        g_assert_cmpfloat(figure(stats, NAMES("tokens_saved")), ==, 199 * 900);
        g_assert_cmpfloat_with_epsilon(figure(stats, NAMES("latency_ms", "search", "p50")), 10, 0.3);
        g_assert_cmpfloat_with_epsilon(figure(stats, NAMES("latency_ms", "search", "p95")), 19, 0.6);
        g_assert_true(isnan(figure(stats, NAMES("latency_ms", "invoke", "p50"))));
        double sum = 0;
        Span series = span_get(span_get(span_of(stats), "series"), "find_calls");
        for (SpanIter it = span_iter(series); span_next(&it);)
            sum += span_number(it.value, NAN);
        g_assert_cmpfloat(sum, ==, EVENTS);
    }
}

static void test_misses(TestStore *t) {
    gint64 now = g_get_real_time();
    gint64 then = now - 2 * G_TIME_SPAN_MINUTE;
    const char *const *tools = NAMES("s.a");
    Event events[] = {
        search_at(then, "called", tools),      invoke_at(then + 1, "called", tools),
        search_at(then, "retried", tools),     search_at(then + 1, "retried", NULL),
        search_at(then, NULL, tools),          search_at(now, NULL, tools), /* the same words, just now */
        search_at(then, "walked away", tools),
    };
    events[3].retry = true;
    write_events(t->store, events, G_N_ELEMENTS(events));
    g_autofree char *stats = read_stats(t->store, "10m");
    g_assert_cmpfloat(figure(stats, NAMES("misses", "nothing_found", "count")), ==, 1);
    g_assert_cmpfloat(figure(stats, NAMES("misses", "asked_again", "count")), ==, 2);
    g_assert_cmpfloat(figure(stats, NAMES("misses", "never_called", "count")), ==, 1);
    g_assert_nonnull(g_strrstr(stats, "walked away"));
}

static void test_locked_store(TestStore *t) {
    enum { EXTRA = 25 };
    Telemetry *telemetry = telemetry_new(t->store, &defaults, NULL);
    g_autoptr(Store) other = test_store_open(&t->options);
    Sql *holder = store_write(other);
    Event event = invoke_at(0, NULL, NAMES("s.a"));
    for (int i = 0; i < QUEUE_MAX_ITEMS + EXTRA; i++)
        telemetry_record(telemetry, &defaults, &event);
    ASSERT_SOON(telemetry_health(telemetry).failing);
    g_assert_cmpuint(telemetry_health(telemetry).dropped, ==, EXTRA);
    sql_free(holder);
    ASSERT_SOON(telemetry_health(telemetry).waiting == 0);
    g_autofree char *stats = read_stats(t->store, "10m");
    g_assert_cmpfloat(figure(stats, NAMES("invoke_calls")), ==, QUEUE_MAX_ITEMS);
    g_assert_cmpfloat(figure(stats, NAMES("dropped")), ==, EXTRA);
    g_assert_true(telemetry_close(telemetry));
}

static void test_hurried_store(TestStore *t) {
    g_autoptr(Store) other = test_store_open(&t->options);
    g_autoptr(Sql) holder = store_write(other);
    store_hurry(t->store);
    g_autoptr(Sql) sql = store_write_within(t->store, G_MAXINT);
    ASSERT_FAILS(sql_finish(sql, &error), STORE_ERROR_BUSY);
}

/* Any error that waiting will not cure, such as a full disk. */
static void test_refusing_store(TestStore *t) {
    Telemetry *telemetry = telemetry_new(t->store, &defaults, NULL);
    test_store_exec(t->store, "ALTER TABLE telemetry_invokes RENAME TO elsewhere");
    Event event = invoke_at(0, NULL, NULL);
    telemetry_record(telemetry, &defaults, &event);
    telemetry_flush(telemetry);
    ASSERT_SOON(telemetry_health(telemetry).dropped == 1);
    test_store_exec(t->store, "ALTER TABLE elsewhere RENAME TO telemetry_invokes");
    telemetry_record(telemetry, &defaults, &event);
    telemetry_flush(telemetry);
    ASSERT_SOON(telemetry_health(telemetry).waiting == 0);
    g_autofree char *stats = read_stats(t->store, "10m");
    g_assert_cmpfloat(figure(stats, NAMES("invoke_calls")), ==, 1);
    g_assert_cmpfloat(figure(stats, NAMES("dropped")), ==, 1);
    g_assert_true(telemetry_close(telemetry));
}

enum { THREADS = 4, EVENTS_A_THREAD = 400 };

static void *record_many(void *telemetry) {
    g_autoptr(GString) huge = g_string_new("s.\xFF");
    for (guint32 i = 0; i < 2000; i++)
        g_string_append_unichar(huge, 0x4E00 + i * 7);
    Event event = search_at(0, huge->str, NULL);
    for (int i = 0; i < EVENTS_A_THREAD; i++) {
        const char *const *tools = NAMES(i ? "s.a" : huge->str);
        event.tools = tools;
        telemetry_record(telemetry, &defaults, &event);
    }
    return NULL;
}

static void test_many_threads(TestStore *t) {
    Telemetry *telemetry = telemetry_new(t->store, &defaults, NULL);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        g_assert_true(thread_start(&threads[i], record_many, telemetry, NULL));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ASSERT_SOON(telemetry_health(telemetry).waiting == 0);
    g_assert_true(telemetry_close(telemetry));
    g_assert_cmpint(test_store_count(t->store, "telemetry_searches"), ==, (gint64)THREADS * EVENTS_A_THREAD);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    test_store_add("/telemetry/links-in-any-order", test_links_in_any_order);
    test_store_add("/telemetry/request-text", test_request_text);
    test_store_add("/telemetry/retention", test_retention);
    test_store_add("/projects", test_projects);
    test_store_add("/telemetry/figures", test_figures);
    test_store_add("/telemetry/misses", test_misses);
    test_store_add("/telemetry/locked-store", test_locked_store);
    test_store_add("/telemetry/hurried-store", test_hurried_store);
    test_store_add("/telemetry/refusing-store", test_refusing_store);
    test_store_add("/telemetry/many-threads", test_many_threads);
    return test_store_run();
}
