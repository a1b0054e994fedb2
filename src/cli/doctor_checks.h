/* doctor_checks.h: the checks of `switchboard doctor`. Each says what it found and, if that is wrong, how to
 * mend it. */
#pragma once
#include "cli/backend_table.h"

typedef enum { CHECK_OK, CHECK_WARNING, CHECK_PROBLEM } CheckLevel;

typedef struct {
    const char *area; /* config, store, models, backend, llm, auth, presets or tools */
    CheckLevel level;
    char *subject; /* or NULL */
    char *message;
    char *fix;         /* or NULL */
    char *stderr_tail; /* or NULL */
} Check;

GPtrArray *checks_new(void); /* of Check; the functions below add to it */

/* These two give what they opened, or NULL. */
Config *check_config(GPtrArray *checks, const char *path);
Store *check_store(GPtrArray *checks, const Invocation *invocation);

void check_models(GPtrArray *checks, Models *models);
/* The presets that the local classifier cannot tell apart. */
void check_presets(GPtrArray *checks, Models *models, const Presets *table);
void check_llm(GPtrArray *checks, const LlmSettings *settings);
void check_sign_on(GPtrArray *checks, const Config *config);
void check_backends(GPtrArray *checks, const GPtrArray *statuses);
void check_wants(GPtrArray *checks, Store *store, const GPtrArray *statuses);
/* `report` is from review_report. */
void check_tools(GPtrArray *checks, Span report);
/* The rules that match nothing. */
void check_rules(GPtrArray *checks, const Config *config, const GPtrArray *statuses);
