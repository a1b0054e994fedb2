/* What telemetry reads from, and writes for, other systems. */
#include "base/text.h"
#include "telemetry/metrics.h"
#include "telemetry/otel_settings.h"

#include <string.h>

#define TRACE "0af7651916cd43dd8448eb211c80319c"
#define PARENT "b7ad6b7169203331"
#define VALID "00-" TRACE "-" PARENT "-01"
#define ENDPOINT "OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318"

static void test_traceparent(void) {
    TraceContext trace;
    const char *const *valid = NAMES(VALID, "07-" TRACE "-" PARENT "-01-more");
    for (; *valid; valid++) {
        char text[TRACEPARENT_SIZE];
        g_assert_true(trace_parse(&trace, *valid));
        trace_format(&trace, text);
        g_assert_cmpstr(text, ==, VALID);
    }
    const char *const *invalid =
        NAMES((VALID "-more"), (VALID "\r\nX: y"), ("ff-" TRACE "-" PARENT "-01"),
              ("00-" TRACE "-0000000000000000-01"), ("00-00000000000000000000000000000000-" PARENT "-01"),
              ("00-" TRACE "-B7AD6B7169203331-01"));
    for (; *invalid; invalid++)
        g_assert_false(trace_parse(&trace, *invalid));
    for (size_t size = 0; size < strlen(VALID); size++) {
        g_autofree char *start = g_strndup(VALID, size);
        g_assert_false(trace_parse(&trace, start));
        g_assert_cmpstr(trace.trace_id, ==, "");
    }
}

static void test_endpoints(void) {
    const struct {
        const char *const *environment;
        const char *url;
    } cases[] = {
        {NAMES("OTEL_SERVICE_NAME=x"), NULL},
        {NAMES("OTEL_EXPORTER_OTLP_ENDPOINT="), NULL},
        {NAMES(ENDPOINT), "http://collector:4318/v1/traces"},
        {NAMES((ENDPOINT "/otlp/")), "http://collector:4318/otlp/v1/traces"},
        {NAMES(ENDPOINT, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=https://t/in"), "https://t/in"},
        {NAMES("OTEL_TRACES_EXPORTER=otlp"), "http://localhost:4318/v1/traces"},
        {NAMES(ENDPOINT, "OTEL_TRACES_EXPORTER=none"), NULL},
        {NAMES(ENDPOINT, "OTEL_SDK_DISABLED=TRUE"), NULL},
        {NAMES(ENDPOINT, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc"), NULL},
        {NAMES("OTEL_EXPORTER_OTLP_ENDPOINT=collector:4317"), NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(OtelSettings) settings = otel_settings_read((char **)cases[i].environment);
        g_assert_cmpstr(settings ? settings->url : NULL, ==, cases[i].url);
    }
}

static void test_headers(void) {
    g_autoptr(OtelSettings) settings = otel_settings_read((char **)NAMES(
        ENDPOINT, "OTEL_EXPORTER_OTLP_HEADERS= Authorization = Basic%20YQ== ,x=a%0D%0AB: c,bare,"));
    g_assert_cmpstrv(settings->headers, NAMES("Content-Type: application/json", "Authorization: Basic YQ=="));
}

static void test_sampling(void) {
    g_autoptr(OtelSettings) settings = otel_settings_read((char **)NAMES(
        ENDPOINT, "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.25"));
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    int sampled = 0;
    for (int i = 0; i < 1000; i++) {
        TraceContext root = {0};
        g_snprintf(root.trace_id, sizeof root.trace_id, "%024x%08x", g_rand_int(random), g_rand_int(random));
        bool chosen = otel_samples(settings, &root);
        sampled += chosen;
        TraceContext child = root;
        g_strlcpy(child.parent_id, PARENT, sizeof child.parent_id);
        child.flags = chosen ? 0 : TRACE_SAMPLED;
        g_assert_true(otel_samples(settings, &child) != chosen);
    }
    g_assert_true(sampled > 200 && sampled < 300);
}

static void test_metric_labels(void) {
    g_autoptr(Metrics) metrics = metrics_new();
    metrics_count(metrics, &(Event){.kind = EVENT_ROUTE, .outcome = "llm", .caller.preset = "a\"} 1\n\\"});
    for (int i = 0; i < 2 * MAX_LABELLED_SERIES; i++) {
        g_autofree char *server = g_strdup_printf("s%d", i);
        metrics_count(metrics,
                      &(Event){.kind = EVENT_INVOKE, .outcome = "ok", .label = server, .micros = 1000});
    }
    g_autoptr(GString) out = g_string_new(NULL);
    metrics_write(metrics, out);
    g_auto(GStrv) lines = g_strsplit(out->str, "\n", -1);
    g_assert_true(list_has(lines, "switchboard_routes_total{preset=\"a\\\"} 1\\n\\\\\",via=\"llm\"} 1"));
    g_assert_true(list_has(lines, "switchboard_invokes_total{server=\"(other)\",outcome=\"ok\"} 1001"));
    g_assert_true(list_has(lines, "switchboard_duration_seconds_bucket{stage=\"invoke\",le=\"0.0005\"} 0"));
    g_assert_true(list_has(lines, "switchboard_duration_seconds_bucket{stage=\"invoke\",le=\"0.001\"} 2000"));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/telemetry/traceparent", test_traceparent);
    g_test_add_func("/telemetry/otel/endpoints", test_endpoints);
    g_test_add_func("/telemetry/otel/headers", test_headers);
    g_test_add_func("/telemetry/otel/sampling", test_sampling);
    g_test_add_func("/telemetry/metrics/labels", test_metric_labels);
    return g_test_run();
}
