#include "service/service.h"

#include "base/log.h"
#include "service/project.h"

Service *service_open(const ServiceOptions *options, GError **error) {
    g_autoptr(Config) config = config_load(options->config_path, error);
    if (!config)
        return NULL;
    for (guint i = 0; i < config->warnings->len; i++)
        log_warn("%s", (const char *)config->warnings->pdata[i]);

    g_autoptr(Service) self = g_new0(Service, 1);
    self->store = store_open(&options->store, error);
    if (!self->store || !project_enter(self->store, config, options->serves_http, error))
        return NULL;
    self->telemetry = telemetry_new(self->store, &config->settings, error);
    if (!self->telemetry)
        return NULL;
    self->audit = audit_new(self->store, config, options->serves_http);
    if (options->live)
        audit_config_loaded(self->audit, config);
    self->ephemeral = ephemeral_writer_new(self->store);
    self->models =
        models_new(&(ModelsOptions){.folder = config->settings.model_dir, .progress = options->progress});
    self->backends = backends_new(self->store, config);
    self->host = options->serves_http ? NULL : sole_host_new();
    backends_serve_host(self->backends, self->host);
    self->router = router_new(self->models);
    self->learning =
        learning_new(&(LearningOptions){self->store, self->models, options->only,
                                        .one_host = options->live && options->only, .config = config});
    self->door = door_new(self->models, provider_tiered_new());

    g_autofree char *default_path = config_default_path();
    IngestOptions ingest = {.config = config,
                            .config_path = config->path ? config->path : default_path,
                            .store = self->store,
                            .audit = self->audit,
                            .backends = self->backends,
                            .models = self->models,
                            .live = options->live,
                            .only = options->only};
    self->ingest = ingest_new(&ingest, error);
    return self->ingest ? g_steal_pointer(&self) : NULL;
}

void service_start(Service *self) {
    ingest_start(self->ingest);
    g_autoptr(Catalog) catalog = ingest_catalog(self->ingest);
    learning_start(self->learning, &catalog->config->settings);
}

void service_free(Service *self) {
    if (self->store)
        store_hurry(self->store);
    g_clear_pointer(&self->ingest, ingest_free);
    g_clear_pointer(&self->backends, backends_free);
    g_clear_pointer(&self->host, sole_host_free);
    g_clear_pointer(&self->router, router_free);
    g_clear_pointer(&self->door, door_free);
    /* A writer that is stuck in a frozen database keeps what it uses. The process is about to end. */
    bool learning_ended = !self->learning || learning_close(self->learning);
    if (learning_ended)
        g_clear_pointer(&self->models, models_free);
    bool ephemeral_ended = !self->ephemeral || ephemeral_writer_close(self->ephemeral);
    bool audit_ended = !self->audit || audit_close(self->audit);
    if ((!self->telemetry || telemetry_close(self->telemetry)) && learning_ended && ephemeral_ended &&
        audit_ended)
        g_clear_pointer(&self->store, store_close);
    g_free(self);
}

Scope *service_scope(Service *self, const Caller *caller) {
    g_autoptr(Catalog) catalog = ingest_catalog(self->ingest);
    return scope_new(catalog, caller);
}
