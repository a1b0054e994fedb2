/* report.h: what has been learned of a tenant, derived from the store as a running router derives it. */
#pragma once
#include "encoder/loader.h"
#include "store/store.h"

typedef struct {
    bool enabled; /* the config's `learning` */
    bool json;    /* an item of an array, in place of lines for a terminal */
    guint latest; /* how many examples to list */
} ReportOptions;

bool report_append(GString *out, Store *store, const ModelSet *models, const char *tenant,
                   const ReportOptions *options, GError **error);
