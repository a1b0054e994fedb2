/* export.h: a tenant's examples as a suite that `switchboard eval` reads. */
#pragma once
#include "catalog/scope.h"
#include "store/store.h"

typedef struct {
    char *catalog; /* JSON */
    char *cases;   /* JSON Lines */
    size_t written, with_steps;
    size_t without_text, without_tool; /* examples left out: no text was kept, or the tool is not in scope */
} Suite;

/* Fills an empty Suite with the examples of the scope's tenant. */
bool suite_read(Suite *self, Store *store, const Scope *scope, GError **error);
void suite_clear(Suite *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Suite, suite_clear)
