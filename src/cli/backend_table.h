/* backend_table.h: what the commands that manage and show backends share. */
#pragma once
#include "cli/command.h"
#include "ingest/status.h"

/* Not started, and quiet about a model's download, which these commands do not wait for. */
Service *backend_table_open_service(const Invocation *invocation, GError **error);
/* Starts the service, and gives every backend's Status once they have settled or `wait` seconds are up. */
GPtrArray *backend_table_gather(Service *service, const char *user, bool refresh, double wait,
                                GError **error);

/* A table on standard output. */
void backend_table_print(const GPtrArray *statuses);
/* The last lines that a backend wrote to standard error, each after `indent`. */
void backend_table_print_stderr(const char *stderr_tail, const char *indent);
