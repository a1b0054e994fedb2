#include "telemetry/otel_settings.h"

#include "base/log.h"
#include "base/text.h"

#include <string.h>

#define DEFAULT_ENDPOINT "http://localhost:4318"

/* An empty variable counts as unset. */
static const char *variable(char **environment, const char *name) {
    const char *value = g_environ_getenv(environment, name);
    return text_is_blank(value) ? NULL : value;
}

static const char *exporter_variable(char **environment, const char *suffix) {
    g_autofree char *specific = g_strconcat("OTEL_EXPORTER_OTLP_TRACES_", suffix, NULL);
    g_autofree char *general = g_strconcat("OTEL_EXPORTER_OTLP_", suffix, NULL);
    const char *value = variable(environment, specific);
    return value ? value : variable(environment, general);
}

static bool says(const char *value, const char *word) {
    return value && g_ascii_strcasecmp(value, word) == 0;
}

static double read_number(const char *what, const char *text, double fallback, double least, double most) {
    char *end = NULL;
    double number = text ? g_ascii_strtod(text, &end) : fallback;
    if (!text || (text_is_blank(end) && number >= least && number <= most))
        return number;
    log_warn("%s must be a number from %g to %g; using %g", what, least, most, fallback);
    return fallback;
}

/* "a=1,b=two%20words" */
static GHashTable *read_pairs(const char *what, const char *text) {
    GHashTable *pairs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(GStrv) items = g_strsplit(text ? text : "", ",", -1);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) halves = g_strsplit(*item, "=", 2);
        char *value = g_strv_length(halves) == 2 && text_is_http_token(g_strstrip(halves[0]))
                          ? g_uri_unescape_string(g_strstrip(halves[1]), "\r\n")
                          : NULL;
        if (value)
            g_hash_table_insert(pairs, g_strdup(halves[0]), g_strdelimit(value, "\r\n", ' '));
        else if (!text_is_blank(*item))
            log_warn("item %d of %s is not name=value, and is left out", (int)(item - items) + 1, what);
    }
    return pairs;
}

static GStrv read_headers(char **environment) {
    g_autoptr(GHashTable) pairs =
        read_pairs("OTEL_EXPORTER_OTLP_HEADERS", exporter_variable(environment, "HEADERS"));
    GPtrArray *lines = g_ptr_array_new();
    g_ptr_array_add(lines, g_strdup("Content-Type: application/json"));
    GHashTableIter it;
    g_hash_table_iter_init(&it, pairs);
    for (void *name = NULL, *value = NULL; g_hash_table_iter_next(&it, &name, &value);)
        g_ptr_array_add(lines, g_strconcat(name, ": ", value, NULL));
    return list_finish(lines);
}

static GHashTable *read_resource(char **environment) {
    GHashTable *resource =
        read_pairs("OTEL_RESOURCE_ATTRIBUTES", variable(environment, "OTEL_RESOURCE_ATTRIBUTES"));
    const char *name = variable(environment, "OTEL_SERVICE_NAME");
    if (name || !g_hash_table_contains(resource, "service.name"))
        g_hash_table_insert(resource, g_strdup("service.name"), g_strdup(name ? name : "switchboard"));
    return resource;
}

static void read_sampler(OtelSettings *self, char **environment) {
    static const char prefix[] = "parentbased_";
    const char *name = variable(environment, "OTEL_TRACES_SAMPLER");
    name = name ? name : "parentbased_always_on";
    self->follows_parent = g_ascii_strncasecmp(name, prefix, strlen(prefix)) == 0;
    const char *root = name + (self->follows_parent ? strlen(prefix) : 0);
    self->ratio = says(root, "always_off") ? 0 : 1;
    if (says(root, "traceidratio")) {
        self->ratio =
            read_number("OTEL_TRACES_SAMPLER_ARG", variable(environment, "OTEL_TRACES_SAMPLER_ARG"), 1, 0, 1);
    } else if (!says(root, "always_on") && !says(root, "always_off")) {
        log_warn("OTEL_TRACES_SAMPLER=%s is not supported; using parentbased_always_on", name);
        self->follows_parent = true;
    }
}

static char *read_url(char **environment) {
    const char *exporters = variable(environment, "OTEL_TRACES_EXPORTER");
    if (says(variable(environment, "OTEL_SDK_DISABLED"), "true") || (exporters && !strstr(exporters, "otlp")))
        return NULL;
    const char *whole = variable(environment, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
    const char *base = variable(environment, "OTEL_EXPORTER_OTLP_ENDPOINT");
    if (whole || (!base && !exporters))
        return g_strdup(whole);
    base = base ? base : DEFAULT_ENDPOINT;
    return g_strconcat(base, g_str_has_suffix(base, "/") ? "" : "/", "v1/traces", NULL);
}

void otel_settings_use_protobuf(OtelSettings *self) {
    self->protobuf = true;
    g_free(self->headers[0]);
    self->headers[0] = g_strdup("Content-Type: application/x-protobuf");
}

OtelSettings *otel_settings_read(char **environment) {
    g_autofree char *url = read_url(environment);
    if (!url)
        return NULL;
    const char *protocol = exporter_variable(environment, "PROTOCOL");
    if (protocol && !says(protocol, "http/json") && !says(protocol, "http/protobuf")) {
        log_warn("no spans are exported: the OTLP protocol must be http/json or http/protobuf, not %s",
                 protocol);
        return NULL;
    }
    if (!g_str_has_prefix(url, "http://") && !g_str_has_prefix(url, "https://")) {
        log_warn("no spans are exported: the OTLP endpoint must start with http:// or https://");
        return NULL;
    }
    OtelSettings *self = g_new0(OtelSettings, 1);
    self->url = g_steal_pointer(&url);
    self->headers = read_headers(environment);
    self->protocol_is_set = protocol != NULL;
    if (says(protocol, "http/protobuf"))
        otel_settings_use_protobuf(self);
    self->resource = read_resource(environment);
    const char *timeout = exporter_variable(environment, "TIMEOUT");
    const char *delay = variable(environment, "OTEL_BSP_SCHEDULE_DELAY");
    self->timeout_seconds = read_number("OTEL_EXPORTER_OTLP_TIMEOUT", timeout, 10000, 1, 600000) / 1e3;
    self->delay_seconds = read_number("OTEL_BSP_SCHEDULE_DELAY", delay, 1000, 10, 600000) / 1e3;
    read_sampler(self, environment);
    return self;
}

void otel_settings_free(OtelSettings *self) {
    g_free(self->url);
    g_strfreev(self->headers);
    g_hash_table_unref(self->resource);
    g_free(self);
}

bool otel_samples(const OtelSettings *self, const TraceContext *trace) {
    if (self->follows_parent && *trace->parent_id)
        return trace->flags & TRACE_SAMPLED;
    return trace_lot(trace) < self->ratio;
}
