/* metrics.h: this process's counters, in Prometheus's text format. They never depend on the store.
 *
 * Threads: any. */
#pragma once
#include "telemetry/event.h"

enum { MAX_LABELLED_SERIES = 1000 }; /* later ones share the label "(other)" */

typedef struct Metrics Metrics;

Metrics *metrics_new(void);
void metrics_free(Metrics *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Metrics, metrics_free)

void metrics_count(Metrics *self, const Event *event);
void metrics_write(Metrics *self, GString *out);

/* For further families. Every name gets the prefix "switchboard_". `labels` (may be NULL) holds names and
 * values in turn, and ends with NULL. */
void metric_declare(GString *out, const char *name, const char *type, const char *help);
void metric_sample(GString *out, const char *name, const char *const *labels, double value);
