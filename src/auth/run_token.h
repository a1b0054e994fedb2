/* run_token.h: the Bearer token of one agent run, which scopes it to a preset, a user and a channel.
 *
 * It is signed, not stored, so issuing one writes nothing and any replica accepts it. identity.h also checks,
 * on every request, that the token it was issued to is live, that its user has not been removed
 * since, and that the preset is still allowed. */
#pragma once
#include "catalog/scope.h"
#include "store/store.h"

#define RUN_TOKEN_PREFIX "sbr_"

/* `run` must name a preset. `token_id` is Identity.token_id of whoever asked. The caller frees the token. */
char *run_token_issue(const Store *store, const Caller *run, const char *token_id, double seconds);

typedef struct {
    char *preset, *user, *channel, *groups, *token_id;
    gint64 issued_at;
} RunClaims;
void run_claims_clear(RunClaims *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RunClaims, run_claims_clear)

/* SB_ERROR_UNAUTHORIZED if it is not ours, or has expired. */
bool run_token_read(const Store *store, const char *token, RunClaims *claims, GError **error);
