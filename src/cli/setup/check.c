#include "cli/setup/check.h"

#include "base/thread_pool.h"
#include "cli/setup/report.h"

#include <stdio.h>

#define LOOK_SECONDS 0.1

typedef struct {
    Backends *backends;
    Cancel cancel;
    atomic_uint ended;
} Checks;

typedef struct {
    Checks *all;
    PlannedServer *server;
    GError *error;
    bool given_up;
} Check;

static void run_check(void *data) {
    Check *self = data;
    backends_list_tools(self->all->backends, self->server->spec, NULL, &self->all->cancel,
                        &self->server->listed, &self->error);
    self->given_up = self->error && cancel_requested(&self->all->cancel);
    atomic_fetch_add(&self->all->ended, 1);
}

static void await_checks(Checks *all, ThreadPool *pool, double patience) {
    Deadline deadline = deadline_in(patience);
    for (guint seen = 0; !thread_pool_wait(pool, deadline_in(LOOK_SECONDS));) {
        guint ended = atomic_load(&all->ended);
        deadline = ended == seen ? deadline : deadline_in(patience);
        seen = ended;
        if (deadline_passed(deadline))
            cancel_request(&all->cancel);
    }
}

/* A host's sign-in does not move with the server. Some list their tools to anyone, and refuse only a call. */
static char *describe_failure(const Check *check, double patience) {
    const PlannedServer *server = check->server;
    const ServerSpec *spec = server->spec;
    bool is_new = server->row && !server->row->number;
    bool wants_sign_in =
        error_is(check->error, SB_ERROR_UNAUTHORIZED) || (!check->error && is_new && spec->oauth.client_id);
    if (wants_sign_in && !is_new)
        return g_strdup_printf("it needs a sign-in: run `switchboard mcp login %s`, then setup again",
                               spec->id);
    if (wants_sign_in)
        return g_strdup_printf(
            "it wants a sign-in or a key. To move it, add it with `switchboard mcp add` or `mcp "
            "import`, run `switchboard mcp login %s`, then setup again",
            spec->id);
    if (check->given_up)
        return g_strdup_printf("it did not list its tools in %g seconds; --wait gives it longer", patience);
    if (check->error)
        return g_strconcat("it failed the check: ", check->error->message, NULL);
    return server->listed.count ? NULL : g_strdup("it lists no tools");
}

void check_servers(SetupPlan *plan, Store *store, double patience) {
    g_autoptr(GPtrArray) specs = g_ptr_array_new_with_free_func((GDestroyNotify)spec_unref);
    g_autoptr(GPtrArray) checks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Backends) backends = backends_new(store, plan->options.config);
    Checks all = {backends, CANCEL_INIT, 0};
    FOR_EACH (PlannedServer, server, plan->servers)
        if (plan_moves_server(server)) {
            g_ptr_array_add(specs, spec_ref(server->spec));
            g_ptr_array_add(checks, g_memdup2(&(Check){&all, server, NULL, false}, sizeof(Check)));
        }
    backends_configure(backends, plan->options.config, specs);
    g_autoptr(ThreadPool) pool = thread_pool_new(UNLIMITED_THREADS);
    FOR_EACH (Check, check, checks)
        if (!thread_pool_push(pool, run_check, check, NULL))
            run_check(check);
    await_checks(&all, pool, patience);
    FOR_EACH (Check, check, checks) {
        PlannedServer *server = check->server;
        g_autofree char *failure = describe_failure(check, patience);
        if (failure) {
            report_line("  %s stays: %s", server->spec->id, failure);
            plan_keep_server(server, failure);
        } else {
            report_line("  %s lists %zu tool%s", server->spec->id, server->listed.count,
                        server->listed.count == 1 ? "" : "s");
        }
        g_clear_error(&check->error);
    }
}
