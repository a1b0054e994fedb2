/* reconcile.h: which backends exist: the config file's, then the registered ones that apply here.
 *
 * Threads: any, without the Ingest's locks. */
#pragma once
#include "config/config.h"
#include "store/tables/registrations.h"

typedef struct Ingest Ingest;

/* What a row means in this process, whatever the config allows besides. */
ServerSpec *registration_spec(const Registration *row, GError **error);
/* The same, with private addresses allowed if the row or `config` allows them. */
ServerSpec *reconcile_spec(const Registration *row, const Config *config, GError **error);

/* Reads the registrations again, and applies them. */
bool reconcile_read(Ingest *self, GError **error);
/* Makes the tracked backends match the registrations and `config`; NULL keeps the current one. */
void reconcile_arrange(Ingest *self, const Config *config);
/* Its command or its URL leads back to this Switchboard. It takes no lock. */
bool reconcile_is_self(Ingest *self, const Config *config, const ServerSpec *spec);
/* False for another project's. */
bool reconcile_applies_here(const Ingest *self, const Registration *row);
