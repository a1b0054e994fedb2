/* otel_settings.h: what OpenTelemetry's standard variables ask for. */
#pragma once
#include "telemetry/trace.h"

typedef struct {
    char *url;
    GStrv headers;        /* "Name: value"; they may hold secrets */
    GHashTable *resource; /* attribute to value */
    bool protobuf;        /* else JSON */
    bool protocol_is_set;
    double timeout_seconds, delay_seconds;
    double ratio;        /* of traces that are sampled */
    bool follows_parent; /* a caller's choice to sample overrides the ratio */
} OtelSettings;

/* NULL if no spans are wanted. A variable that is malformed gets a warning, and is otherwise ignored. */
OtelSettings *otel_settings_read(char **environment);
void otel_settings_free(OtelSettings *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OtelSettings, otel_settings_free)

void otel_settings_use_protobuf(OtelSettings *self);
bool otel_samples(const OtelSettings *self, const TraceContext *trace);
