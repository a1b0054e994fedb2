/* export.h: a tenant's examples as a suite that `switchboard eval` reads. */
#pragma once
#include "catalog/scope.h"
#include "store/store.h"

typedef struct {
    char *catalog; /* JSON */
    char *cases;   /* JSON Lines */
    size_t written, with_steps;
    size_t without_text, without_tool; /* examples left out: no text was kept, or the tool is not in scope */
} ExportedSuite;

/* Fills an empty ExportedSuite with the examples of the scope's tenant. */
bool exported_suite_read(ExportedSuite *self, Store *store, const Scope *scope, GError **error);
void exported_suite_clear(ExportedSuite *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExportedSuite, exported_suite_clear)
