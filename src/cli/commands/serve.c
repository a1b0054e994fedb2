/* `switchboard serve` */
#include "base/log.h"
#include "cli/command.h"
#include "http/listener.h"
#include "service/signals.h"

#define DEFAULT_ADDRESS "127.0.0.1:7700"
#define MODEL_POLL_SECONDS 0.02

static void announce(Service *service, const Listener *listener) {
    log_info("listening on %s", listener_url(listener));
    g_autoptr(Catalog) catalog = ingest_catalog(service->ingest);
    if (catalog->config->auth.issuer) {
        log_info("hosts sign in at %s", catalog->config->auth.issuer);
        return;
    }
    bool created = false;
    if (!tokens_ever_created(service->store, &created, NULL) || created)
        return;
    if (listener_on_loopback(listener))
        log_info("/mcp is open to this machine until `switchboard token create` makes the first token");
    else
        log_warn("this address needs a Bearer token, and there is none yet: run `switchboard token create`");
}

/* With the model at hand, the stored vectors are read along with the stored listings, before the first
 * request. Otherwise a replica would take traffic while it can search only by keywords, and stay that way for
 * as long as it takes to embed everything anew if the store failed just then. A download is not waited for.
 */
static void await_cached_model(Models *models, Cancel *cancel) {
    while (models_state(models, NULL) == MODELS_LOADING && !models_downloading(models) &&
           !cancel_requested(cancel))
        models_wait(models, deadline_in(MODEL_POLL_SECONDS));
}

static bool run_serve(Invocation *invocation, GError **error) {
    g_autofree char *address = NULL;
    double client_seconds = DEFAULT_CLIENT_SECONDS;
    const GOptionEntry options[] = {
        {"listen", 0, 0, G_OPTION_ARG_STRING, &address,
         "Default " DEFAULT_ADDRESS "; port 0 takes any free one", "HOST:PORT"},
        {"client-timeout", 0, 0, G_OPTION_ARG_DOUBLE, &client_seconds,
         "Drop a client that stalls for this long (default " G_STRINGIFY(DEFAULT_CLIENT_SECONDS) ")",
         "SECONDS"},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Signals) signals = {0};
    if (!invocation_parse(invocation, options, 0, 0, error) || !signals_watch(&signals, error))
        return false;
    if (!option_check_seconds("--client-timeout", client_seconds, error))
        return false;
    ServiceOptions settings = invocation_service_options(invocation);
    settings.live = settings.serves_http = true;
    g_autoptr(Service) service = service_open(&settings, error);
    if (!service)
        return false;
    await_cached_model(service->models, &signals.graceful);
    ListenerOptions listening = {.address = address ? address : DEFAULT_ADDRESS,
                                 .client_seconds = client_seconds};
    g_autoptr(Listener) listener = listener_start(service, &listening, error);
    if (!listener)
        return false;
    backends_serve_at(service->backends, listener_url(listener));
    ingest_serves_on(service->ingest, listener_port(listener));
    service_start(service);
    announce(service, listener);

    cancel_sleep(&signals.graceful, NO_DEADLINE);
    log_info("stopping: calls in flight may finish");
    g_autoptr(Catalog) catalog = ingest_catalog(service->ingest);
    listener_drain(listener, signals_deadline(&signals, catalog->config->settings.drain_seconds),
                   &signals.forced);
    return true;
}

const Command serve_commands[] = {
    {"serve", "", "Serve MCP, the front door and the dashboard over HTTP", run_serve, false},
    {0},
};
