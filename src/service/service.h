/* service.h: one running Switchboard: its parts, wired together. Transports and commands share it.
 *
 * Threads: any. Free it after the last request has been answered. */
#pragma once
#include "audit/audit.h"
#include "frontdoor/door.h"
#include "ingest/ingest.h"
#include "learning/learning.h"
#include "store/tables/ephemeral_writer.h"
#include "telemetry/telemetry.h"

typedef struct {
    Store *store;
    EphemeralWriter *ephemeral;
    Telemetry *telemetry;
    Audit *audit;
    Models *models;
    SoleHost *host; /* NULL if it serves HTTP */
    Backends *backends;
    Ingest *ingest;
    Router *router;
    Learning *learning;
    Door *door;
} Service;

typedef struct {
    const char *config_path; /* NULL for the default file */
    StoreOptions store;
    bool live;          /* see IngestOptions */
    const Caller *only; /* the same */
    bool serves_http;   /* it is `serve`, and so may be one of several replicas */
    bool progress;      /* draw a model's download on a terminal */
} ServiceOptions;

/* Quick: it starts no backend, and waits for no model. */
Service *service_open(const ServiceOptions *options, GError **error);
/* Begins to serve the stored catalog and to index. Later calls do nothing. */
void service_start(Service *self);
void service_free(Service *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Service, service_free)

/* What `caller` sees of the current catalog. */
Scope *service_scope(Service *self, const Caller *caller);
