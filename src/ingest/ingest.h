/* ingest.h: keeps the catalog true to the config file, the store and what the backends list.
 *
 * Ownership: borrows all that its options name, and is freed before them.
 * Threads:   any. The work runs on threads of its own, and nothing here but ingest_wait waits for it. */
#pragma once
#include "audit/audit.h"
#include "backend/backends.h"
#include "catalog/scope.h"
#include "encoder/loader.h"

typedef struct Ingest Ingest;

typedef struct {
    const Config *config;
    const char *config_path; /* the file to reload when it changes; it need not exist yet */
    Store *store;
    Audit *audit; /* hears of each reload */
    Backends *backends;
    Models *models;
    /* Follow the config file and the store, and poll. Without it, only backends that have no stored listing
     * are started: for commands that answer once. */
    bool live;
    const Caller *only; /* if set, backends that this caller cannot see are left alone */
} IngestOptions;

/* Reads the registrations, and so knows every backend's name. Starts nothing and takes no lock. */
Ingest *ingest_new(const IngestOptions *options, GError **error);
/* Publishes what the store holds, then starts the background work. Later calls do nothing. */
void ingest_start(Ingest *self);
void ingest_free(Ingest *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ingest, ingest_free)

/* A reference to the current snapshot. Before ingest_start, its servers have no listings. */
Catalog *ingest_catalog(Ingest *self);
/* Waits until the snapshot is another than `seen`. False at the deadline or on cancellation. */
bool ingest_wait(Ingest *self, const Catalog *seen, Deadline deadline, Cancel *cancel);
/* Lists a backend again, in the background, with this user's sign-in if it needs one. Until that has ended or
 * failed, a backend that has no listing is `pending` (from the moment this returns). */
void ingest_refresh(Ingest *self, const ServerSpec *spec, const char *user);
/* Publishes the twins and clusters that a live Ingest finds in the background: for a command that searches
 * once, after its wait for indexing. */
void ingest_analyse_readonly(Ingest *self);
/* Says which port this process listens on, so that a backend whose URL leads back here is skipped. */
void ingest_serves_on(Ingest *self, int port);
/* Publishes one backend's stored listing, for a command that never calls ingest_start. The user of `only`
 * gets their own, if they have one. */
void ingest_load(Ingest *self, const ServerSpec *spec);
