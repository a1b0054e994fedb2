/* wants.h: what backends have asked of their client and not been given. It is kept in the store for a week,
 * since the process that met it is seldom the `doctor` that reports it.
 *
 * Threads: any; both wait for the store. */
#pragma once
#include "base/json/span.h"
#include "config/spec.h"
#include "store/store.h"

typedef enum { WANT_ROOTS, WANT_SAMPLING, WANT_ELICITATION, WANT_KINDS } Want;

/* "roots", "sampling" or "elicitation". */
const char *want_capability(Want want);
/* WANT_KINDS for any other request. */
Want want_of_method(Span method);

void wants_note(Store *store, const ServerSpec *spec, Want want);
bool wants_has(Store *store, const ServerSpec *spec, Want want);
